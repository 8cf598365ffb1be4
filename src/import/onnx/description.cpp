#include "import/onnx/description.h"

#include <protozero/pbf_writer.hpp>

#include "import/onnx/wire.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kFloatType = 1;

std::string_view text_in_node(std::string_view node, uint32_t number) {
  std::string_view text;
  wire::for_each_field(node, [&](const wire::Field& field) {
    if (field.number == number) text = field.bytes();
  });
  return text;
}

// The name, type and shape of what a field of a graph defines, if that is a constant tensor.
std::optional<syntax::Tensor> initializer_in(const wire::Field& field) {
  if (field.number == wire::Graph::Initializer) return syntax::read_tensor(field.bytes());
  if (field.number == wire::Graph::Sparse) return syntax::read_sparse_tensor(field.bytes());
  if (field.number != wire::Graph::Node ||
      text_in_node(field.bytes(), wire::Node::Op) != "Constant")
    return std::nullopt;
  syntax::Node node = syntax::read_node(field.bytes(), 0);
  if (node.outputs.size() != 1 || node.attributes.size() != 1) return std::nullopt;
  syntax::Attribute& value = node.attributes[0];
  if (!value.tensor) {
    value.tensor = {.type = value.name.starts_with("value_float") ? kFloatType
                            : value.name.starts_with("value_int") ? syntax::kInt64Type
                                                                  : syntax::kStringType};
    if (value.name.ends_with('s'))
      value.tensor->dims = {std::ssize(value.reals) + std::ssize(value.integers) +
                            std::ssize(value.texts)};
  }
  value.tensor->name = node.outputs[0];
  return std::move(value.tensor);
}

void require_shallow(int depth) {
  if (depth > wire::kMaxNesting) fail({}, "graphs are nested more than {} deep", wire::kMaxNesting);
}

void list_initializers(std::string_view graph, int depth, Description& description) {
  require_shallow(depth);
  auto& found = depth == 0 ? description.graph.initializers : description.inner_initializers;
  wire::for_each_field(graph, [&](const wire::Field& member) {
    if (auto tensor = initializer_in(member)) return found.push_back(std::move(*tensor));
    if (member.number != wire::Graph::Node) return;
    wire::for_each_field(member.bytes(), [&](const wire::Field& attribute) {
      if (attribute.number != wire::Node::Attribute) return;
      wire::for_each_field(attribute.bytes(), [&](const wire::Field& value) {
        if (value.number == wire::Attribute::Graph)
          list_initializers(value.bytes(), depth + 1, description);
      });
    });
  });
}

void describe_graph(std::string_view message, Description& description) {
  using Is = wire::Graph;
  syntax::Graph& graph = description.graph;
  wire::for_each_field(message, [&](const wire::Field& field) {
    switch (field.number) {
      case Is::Node:
        description.has_branches |= text_in_node(field.bytes(), wire::Node::Op) == "If";
        break;
      case Is::Name: description.graph_name = field.bytes(); break;
      case Is::Description: description.graph_text = field.bytes(); break;
      case Is::Input: graph.inputs.push_back(syntax::read_declaration(field.bytes())); break;
      case Is::Output: graph.outputs.push_back(syntax::read_declaration(field.bytes())); break;
      default: break;
    }
  });
  list_initializers(message, 0, description);
}

// A copy of a message, in which each field of this number is what `edit` makes of it.
std::string with_fields_edited(std::string_view message, uint32_t number, const auto& edit) {
  std::string copy;
  wire::for_each_field(message, [&](const wire::Field& field) {
    if (field.number != number) return void(copy += field.whole);
    const auto edited = edit(field.bytes());
    protozero::pbf_writer(copy).add_message(number, edited.data(), edited.size());
  });
  return copy;
}

std::string with_initializers(std::string_view graph, int depth, const TensorProtos& own,
                              const TensorProtos& inner) {
  require_shallow(depth);
  const auto edit_attribute = [&](std::string_view attribute) {
    return with_fields_edited(attribute, wire::Attribute::Graph, [&](std::string_view body) {
      return with_initializers(body, depth + 1, inner, inner);
    });
  };
  std::string copy;
  wire::for_each_field(graph, [&](const wire::Field& field) {
    const std::optional<syntax::Tensor> tensor = initializer_in(field);
    if (const auto found = tensor ? own.find(tensor->name) : own.end(); found != own.end()) {
      protozero::pbf_writer(copy).add_message(wire::Graph::Initializer, found->second.data(),
                                              found->second.size());
    } else if (!tensor && field.number == wire::Graph::Node) {
      protozero::pbf_writer(copy).add_message(
          field.number, with_fields_edited(field.bytes(), wire::Node::Attribute, edit_attribute));
    } else {
      copy += field.whole;
    }
  });
  return copy;
}

}  // namespace

Description describe_model(std::string_view model, const std::string& name) {
  return wire::reading({name, "", false}, [&] {
    using Is = wire::Model;
    Description description;
    wire::for_each_field(model, [&](const wire::Field& field) {
      switch (field.number) {
        case Is::Producer: description.producer = field.bytes(); break;
        case Is::Domain: description.domain = field.bytes(); break;
        case Is::Version: description.version = field.integer(); break;
        case Is::Description: description.text = field.bytes(); break;
        case Is::IrVersion: description.ir_version = field.integer(); break;
        case Is::Metadata: description.metadata.push_back(syntax::read_entry(field.bytes())); break;
        case Is::Graph: describe_graph(field.bytes(), description); break;
        default: break;
      }
    });
    return description;
  });
}

std::string replace_initializers(std::string_view model, const TensorProtos& outer,
                                 const TensorProtos& inner) {
  return wire::reading({"<program>", "", false}, [&] {
    return with_fields_edited(model, wire::Model::Graph, [&](std::string_view graph) {
      return with_initializers(graph, 0, outer, inner);
    });
  });
}

}  // namespace tenon::onnx
