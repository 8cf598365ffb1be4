#include "import/onnx/detach.h"

#include <algorithm>
#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "import/onnx/wire.h"

namespace tenon::onnx {
namespace {

// The importer may need the values of smaller ones, as scales, sizes or zero points.
constexpr int64_t kFewestFloats = 16;
constexpr int64_t kFewestIntegers = 4096;
// Exporters keep masks and tables of indices in Constants, and the importer folds those this small.
constexpr int64_t kMostFolded = 16384;

enum class Message : uint8_t {
  Model,
  MainGraph,
  Graph,
  Function,
  Node,
  Attribute,
  Sparse,
  Initializer,       // of the main graph
  InnerInitializer,  // of another
  Tensor
};

// Each way from a model down to a tensor.
struct Member {
  Message parent;
  uint32_t number;
  Message kind;
};
constexpr Member kMembers[] = {
    {Message::Model, wire::Model::Graph, Message::MainGraph},
    {Message::Model, wire::Model::Function, Message::Function},
    {Message::MainGraph, wire::Graph::Node, Message::Node},
    {Message::MainGraph, wire::Graph::Initializer, Message::Initializer},
    {Message::Graph, wire::Graph::Node, Message::Node},
    {Message::Graph, wire::Graph::Initializer, Message::InnerInitializer},
    {Message::MainGraph, wire::Graph::Sparse, Message::Sparse},
    {Message::Graph, wire::Graph::Sparse, Message::Sparse},
    {Message::Function, wire::Function::Node, Message::Node},
    {Message::Node, wire::Node::Attribute, Message::Attribute},
    {Message::Attribute, wire::Attribute::Graph, Message::Graph},
    {Message::Attribute, wire::Attribute::Tensor, Message::Tensor},
    {Message::Attribute, wire::Attribute::Sparse, Message::Sparse},
    {Message::Sparse, wire::Sparse::Values, Message::Tensor},
    {Message::Sparse, wire::Sparse::Indices, Message::Tensor},
};

bool is_tensor(Message kind) { return kind >= Message::Initializer; }

// Calls `enter` for each field that leads to tensors, and `pass` for each of the others.
void for_each_member(Message kind, std::string_view message, int depth, const auto& enter,
                     const auto& pass) {
  if (depth > wire::kMaxNesting) fail({}, "graphs are nested more than {} deep", wire::kMaxNesting);
  wire::for_each_field(message, [&](const wire::Field& field) {
    const auto* member = std::ranges::find_if(kMembers, [&](const Member& candidate) {
      return candidate.parent == kind && candidate.number == field.number;
    });
    if (member == std::end(kMembers)) return pass(field);
    enter(field, member->kind, depth + (member->kind == Message::Graph ? 1 : 0));
  });
}

void for_each_tensor(Message kind, std::string_view message, int depth,
                     const std::function<void(const syntax::Tensor&)>& visit) {
  if (is_tensor(kind)) return visit(syntax::read_tensor(message));
  const auto enter = [&](const wire::Field& field, Message member, int inner) {
    for_each_tensor(member, field.bytes(), inner, visit);
  };
  for_each_member(kind, message, depth, enter, [](const wire::Field&) {});
}

bool is_worth_detaching(const syntax::Tensor& tensor, Message kind) {
  const bool is_in_one_piece = tensor.bytes.size() == 1 && tensor.integers.empty();
  if (tensor.external.empty() && !is_in_one_piece) return false;
  const StoredForm form = stored_form(tensor);
  if (tensor.external.empty() && std::ssize(tensor.bytes[0]) != form.bytes) return false;
  if (element_type(tensor.type, "").bits == 6) return false;
  const int64_t count = form.bytes / form.element.bytes();
  if (kind != Message::Initializer) return count > kMostFolded;
  return count >= (form.element.is_float() ? kFewestFloats : kFewestIntegers);
}

// The name of a node's output if it is a Constant, and otherwise nothing.
std::string_view constant_made_by(std::string_view node) {
  std::string_view op, output;
  wire::for_each_field(node, [&](const wire::Field& field) {
    if (field.number == wire::Node::Op) op = field.bytes();
    if (field.number == wire::Node::Output) output = field.bytes();
  });
  return op == "Constant" ? output : "";
}

class Detacher {
 public:
  Detacher(const std::string& path, const WeightKeeper& keep) : path_(path), keep_(keep) {}

  // `constant` names the Constant whose value the message holds, if it does.
  std::string copy(Message kind, std::string_view message, int depth,
                   std::string_view constant = "") const {
    if (is_tensor(kind)) return copy_tensor(kind, message, constant);
    if (kind != Message::Attribute)
      constant = kind == Message::Node ? constant_made_by(message) : "";
    std::string copied;
    const auto enter = [&](const wire::Field& field, Message member, int inner) {
      protozero::pbf_writer(copied).add_message(field.number,
                                                copy(member, field.bytes(), inner, constant));
    };
    for_each_member(kind, message, depth, enter,
                    [&](const wire::Field& field) { copied += field.whole; });
    return copied;
  }

 private:
  std::string copy_tensor(Message kind, std::string_view message, std::string_view constant) const {
    const syntax::Tensor tensor = syntax::read_tensor(message);
    if (tensor.external.contains(kWeightKey)) return std::string(message);
    const bool detaches =
        (kind != Message::Tensor || !constant.empty()) && is_worth_detaching(tensor, kind);
    if (!detaches && tensor.external.empty()) return std::string(message);

    std::string copied;
    protozero::pbf_writer writer(copied);
    writer.add_string(wire::Tensor::Name, std::string(tensor.name));
    writer.add_int64(wire::Tensor::Type, tensor.type);
    for (const int64_t size : tensor.dims) writer.add_int64(wire::Tensor::Dims, size);
    if (!detaches) {
      writer.add_bytes(wire::Tensor::Raw, read_external(tensor, path_));
      return copied;
    }
    DetachedWeight weight = {std::string(constant.empty() ? tensor.name : constant),
                             stored_form(tensor)};
    if (tensor.external.empty()) {
      weight.bytes = tensor.bytes[0];
    } else {
      weight.external = locate_external(tensor, path_);
    }
    std::string entry;
    protozero::pbf_writer(entry).add_string(wire::Entry::Key, std::string(kWeightKey));
    protozero::pbf_writer(entry).add_string(wire::Entry::Value, keep_(weight));
    writer.add_message(wire::Tensor::External, entry);
    writer.add_int64(wire::Tensor::Location, 1);
    return copied;
  }

  const std::string& path_;
  const WeightKeeper& keep_;
};

}  // namespace

std::string detach_weights(std::string_view model, const std::string& path,
                           const WeightKeeper& keep) {
  return wire::reading({path, "", false},
                       [&] { return Detacher(path, keep).copy(Message::Model, model, 0); });
}

void declare_unused_weights(const SourceFile& model, graph::Module& module) {
  std::set<std::string> names;
  for (const graph::WeightInfo& weight : module.weights) names.insert(weight.name);
  const auto declare = [&](const syntax::Tensor& tensor) {
    if (!tensor.external.contains(kWeightKey)) return;
    const auto [name, is_new] = names.emplace(tensor.external.at(kWeightKey));
    if (!is_new) return;
    const StoredForm form = stored_form(tensor);
    module.weights.push_back({*name, {form.element, {form.shape.begin(), form.shape.end()}}});
  };
  wire::reading(model, [&] { for_each_tensor(Message::Model, model.contents, 0, declare); });
}

std::set<std::string> external_files(std::string_view model, const std::string& path) {
  std::set<std::string_view> locations;
  const auto note = [&](const syntax::Tensor& tensor) {
    if (tensor.external.contains("location")) locations.insert(tensor.external.at("location"));
  };
  wire::reading({path, "", false}, [&] { for_each_tensor(Message::Model, model, 0, note); });
  std::set<std::string> files;
  for (const std::string_view location : locations)
    files.insert((std::filesystem::path(path).parent_path() / location).lexically_normal());
  return files;
}

}  // namespace tenon::onnx
