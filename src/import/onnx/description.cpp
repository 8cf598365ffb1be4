#include "import/onnx/description.h"

#include <protozero/pbf_writer.hpp>

#include "import/onnx/wire.h"

namespace tenon::onnx {
namespace {

bool is_branch(std::string_view node) {
  bool found = false;
  wire::for_each_field(node, [&](const wire::Field& field) {
    found |= field.number == wire::Node::Op && field.bytes() == "If";
  });
  return found;
}

void describe_graph(std::string_view message, Description& description) {
  using Is = wire::Graph;
  syntax::Graph& graph = description.graph;
  wire::for_each_field(message, [&](const wire::Field& field) {
    switch (field.number) {
      case Is::Node: description.has_branches |= is_branch(field.bytes()); break;
      case Is::Name: description.graph_name = field.bytes(); break;
      case Is::Description: description.graph_text = field.bytes(); break;
      case Is::Initializer: graph.initializers.push_back(syntax::read_tensor(field.bytes())); break;
      case Is::Input: graph.inputs.push_back(syntax::read_declaration(field.bytes())); break;
      case Is::Output: graph.outputs.push_back(syntax::read_declaration(field.bytes())); break;
      default: break;
    }
  });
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

std::string replace_initializers(
    std::string_view model, const std::map<std::string, std::string_view, std::less<>>& tensors) {
  const auto replace = [&](std::string_view tensor) {
    const auto found = tensors.find(syntax::read_tensor(tensor).name);
    return found == tensors.end() ? tensor : found->second;
  };
  return wire::reading({"<program>", "", false}, [&] {
    return with_fields_edited(model, wire::Model::Graph, [&](std::string_view graph) {
      return with_fields_edited(graph, wire::Graph::Initializer, replace);
    });
  });
}

}  // namespace tenon::onnx
