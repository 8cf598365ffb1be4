#include "import/onnx/syntax.h"

#include <algorithm>
#include <cstring>

#include "import/onnx/order.h"
#include "import/onnx/wire.h"

namespace tenon::onnx::syntax {
namespace {

using wire::Field;
using wire::for_each_field;

// AttributeProto's kinds.
enum : uint8_t { kReal = 1, kInteger, kText, kFirstList = 6, kLastList = 8 };

std::string_view canonical_domain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

void append_reals(std::string_view bytes, std::vector<double>& reals) {
  for (; bytes.size() >= sizeof(float); bytes.remove_prefix(sizeof(float))) {
    float real = 0;
    std::memcpy(&real, bytes.data(), sizeof real);
    reals.push_back(real);
  }
}

void read_opset(std::string_view message, Opsets& opsets) {
  std::string_view domain;
  int64_t version = 0;
  for_each_field(message, [&](const Field& field) {
    if (field.number == wire::Opset::Domain) domain = field.bytes();
    if (field.number == wire::Opset::Version) version = field.integer();
  });
  opsets[canonical_domain(domain)] = version;
}

std::vector<Dimension> read_shape(std::string_view message) {
  std::vector<Dimension> shape;
  for_each_field(message, [&](const Field& entry) {
    if (entry.number != wire::Shape::Dimension) return;
    Dimension& dimension = shape.emplace_back();
    for_each_field(entry.bytes(), [&](const Field& field) {
      if (field.number == wire::Dimension::Name) dimension.name = field.bytes();
      if (field.number == wire::Dimension::Denotation) dimension.denotation = field.bytes();
      if (field.number == wire::Dimension::Size && field.integer() >= 0)
        dimension.size = field.integer();
    });
  });
  return shape;
}

void read_type(std::string_view message, Declaration& declared) {
  if (declared.containers.size() > wire::kMaxNesting)
    fail({}, "types are nested more than {} deep", wire::kMaxNesting);
  const auto enter = [&](std::string_view kind, std::string_view container, uint32_t member) {
    const size_t level = declared.containers.size();
    declared.containers.push_back({kind});
    for_each_field(container, [&](const Field& field) {
      if (field.number == member) return read_type(field.bytes(), declared);
      if (field.number == wire::MapType::Key) declared.containers[level].key_type = field.integer();
    });
    declared.kind = kind;
  };
  for_each_field(message, [&](const Field& choice) {
    using Is = wire::Type;
    if (choice.number == Is::Sequence) enter("sequence", choice.bytes(), wire::ListType::Member);
    if (choice.number == Is::Optional) enter("optional", choice.bytes(), wire::ListType::Member);
    if (choice.number == Is::Map) enter("map", choice.bytes(), wire::MapType::Value);
    if (choice.number == Is::Sparse) declared.kind = "sparse tensor";
    if (choice.number != wire::Type::Tensor) return;
    for_each_field(choice.bytes(), [&](const Field& field) {
      if (field.number == wire::TensorType::Element) declared.type = field.integer();
      if (field.number == wire::TensorType::Shape) declared.shape = read_shape(field.bytes());
    });
  });
}

Graph read_graph(std::string_view message, int depth);

Attribute read_attribute(std::string_view message, int depth) {
  using Is = wire::Attribute;
  Attribute attribute;
  int64_t kind = 0;
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case Is::Name: attribute.name = field.bytes(); break;
      case Is::Reference: attribute.reference = field.bytes(); break;
      case Is::Kind: kind = field.integer(); break;
      case Is::Real:
      case Is::Reals: append_reals(field.bytes(), attribute.reals); break;
      case Is::Integer:
      case Is::Integers: field.append_integers(attribute.integers); break;
      case Is::Text:
      case Is::Texts: attribute.texts.push_back(field.bytes()); break;
      case Is::Tensor: attribute.tensor = read_tensor(field.bytes()); break;
      case Is::Sparse: attribute.tensor = read_sparse_tensor(field.bytes()); break;
      case Is::Type: {
        Declaration declared;
        read_type(field.bytes(), declared);
        attribute.type = std::make_shared<Declaration>(std::move(declared));
        break;
      }
      case Is::Graph:
        attribute.graph = std::make_shared<Graph>(read_graph(field.bytes(), depth + 1));
        break;
      default: break;
    }
  });
  // Some writers leave out a field that is zero.
  if (kind == kReal) attribute.reals.resize(1);
  if (kind == kInteger) attribute.integers.resize(1);
  if (kind == kText) attribute.texts.resize(1);
  attribute.is_list = kind >= kFirstList && kind <= kLastList;
  return attribute;
}

Graph read_graph(std::string_view message, int depth) {
  if (depth > wire::kMaxNesting) fail({}, "graphs are nested more than {} deep", wire::kMaxNesting);
  using Is = wire::Graph;
  Graph graph;
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case Is::Node: graph.nodes.push_back(read_node(field.bytes(), depth)); break;
      case Is::Initializer: graph.initializers.push_back(read_tensor(field.bytes())); break;
      case Is::Input: graph.inputs.push_back(read_declaration(field.bytes())); break;
      case Is::Output: graph.outputs.push_back(read_declaration(field.bytes())); break;
      case Is::Sparse: graph.initializers.push_back(read_sparse_tensor(field.bytes())); break;
      default: break;
    }
  });
  put_in_order(graph);
  return graph;
}

Function read_function(std::string_view message) {
  using Is = wire::Function;
  Function function;
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case Is::Name: function.name = field.bytes(); break;
      case Is::Domain: function.domain = canonical_domain(field.bytes()); break;
      case Is::Overload: function.overload = field.bytes(); break;
      case Is::Input: function.body.inputs.push_back({field.bytes()}); break;
      case Is::Output: function.body.outputs.push_back({field.bytes()}); break;
      case Is::Node: function.body.nodes.push_back(read_node(field.bytes(), 0)); break;
      case Is::Default: function.defaults.push_back(read_attribute(field.bytes(), 0)); break;
      case Is::Opset: read_opset(field.bytes(), function.opsets); break;
      default: break;
    }
  });
  put_in_order(function.body);
  return function;
}

}  // namespace

const Function* Model::callee(const Node& node) const {
  const auto found = std::ranges::find_if(functions, [&](const Function& function) {
    return function.name == node.op && function.domain == node.domain &&
           function.overload == node.overload;
  });
  return found == functions.end() ? nullptr : &*found;
}

// A model starts with its IR version, as field 1. No text does, and a FlatBuffer has zeros there.
bool is_model(std::string_view start) {
  return start.starts_with('\x08') && start.substr(0, 3).find('\0') == std::string_view::npos;
}

Tensor read_sparse_tensor(std::string_view message) {
  Tensor tensor = {.sparse = std::vector<Tensor>(2)};
  for_each_field(message, [&](const Field& field) {
    if (field.number == wire::Sparse::Values) tensor.sparse[0] = read_tensor(field.bytes());
    if (field.number == wire::Sparse::Indices) tensor.sparse[1] = read_tensor(field.bytes());
    if (field.number == wire::Sparse::Dims) field.append_integers(tensor.dims);
  });
  tensor.name = tensor.sparse[1].name = tensor.sparse[0].name;
  tensor.type = tensor.sparse[0].type;
  return tensor;
}

Node read_node(std::string_view message, int depth) {
  using Is = wire::Node;
  Node node;
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case Is::Input: node.inputs.push_back(field.bytes()); break;
      case Is::Output: node.outputs.push_back(field.bytes()); break;
      case Is::Name: node.name = field.bytes(); break;
      case Is::Op: node.op = field.bytes(); break;
      case Is::Domain: node.domain = canonical_domain(field.bytes()); break;
      case Is::Overload: node.overload = field.bytes(); break;
      case Is::Attribute: node.attributes.push_back(read_attribute(field.bytes(), depth)); break;
      default: break;
    }
  });
  return node;
}

Declaration read_declaration(std::string_view message) {
  Declaration declared;
  for_each_field(message, [&](const Field& field) {
    if (field.number == wire::Declaration::Name) declared.name = field.bytes();
    if (field.number == wire::Declaration::Type) read_type(field.bytes(), declared);
  });
  return declared;
}

std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  std::string_view key, value;
  for_each_field(message, [&](const Field& field) {
    if (field.number == wire::Entry::Key) key = field.bytes();
    if (field.number == wire::Entry::Value) value = field.bytes();
  });
  return {key, value};
}

Tensor read_tensor(std::string_view message) {
  using Is = wire::Tensor;
  Tensor tensor;
  bool is_external = false;
  const auto note = [&](const auto& entry) { tensor.external[entry.first] = entry.second; };
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case Is::Name: tensor.name = field.bytes(); break;
      case Is::Type: tensor.type = field.integer(); break;
      case Is::Dims: field.append_integers(tensor.dims); break;
      case Is::Raw:
      case Is::Floats:
      case Is::Doubles: tensor.bytes.push_back(field.bytes()); break;
      case Is::Int32s:
      case Is::Int64s:
      case Is::Uint64s: field.append_integers(tensor.integers); break;
      case Is::Texts: tensor.texts.push_back(field.bytes()); break;
      case Is::External: note(read_entry(field.bytes())); break;
      case Is::Location: is_external = field.integer() == 1; break;
      default: break;
    }
  });
  if (!is_external) tensor.external.clear();
  return tensor;
}

Model read_model(const SourceFile& file) {
  return wire::reading(file, [&] {
    Model model;
    bool has_graph = false;
    for_each_field(file.contents, [&](const Field& field) {
      if (field.number == wire::Model::Opset) read_opset(field.bytes(), model.opsets);
      if (field.number == wire::Model::Function)
        model.functions.push_back(read_function(field.bytes()));
      if (field.number != wire::Model::Graph) return;
      model.graph = read_graph(field.bytes(), 0);
      has_graph = true;
    });
    if (!has_graph || model.opsets.empty()) {
      fail({}, "the ONNX model is cut short or damaged: it has no {}",
           has_graph ? "opset" : "graph");
    }
    return model;
  });
}

std::string qualified_op(const Node& node) {
  return fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op);
}

std::string describe(const Node& node) {
  if (!node.name.empty()) return fmt::format("node '{}' ({})", node.name, qualified_op(node));
  return fmt::format("the {} that makes '{}'", qualified_op(node),
                     node.outputs.empty() ? "" : node.outputs[0]);
}

}  // namespace tenon::onnx::syntax
