#include "import/onnx/detach.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "import/onnx/wire.h"

namespace tenon::onnx {
namespace {

// The importer may need the values of smaller ones, as scales, sizes or zero points.
constexpr int64_t kFewestFloats = 16;
constexpr int64_t kFewestIntegers = 4096;

enum class Message : uint8_t {
  Model,
  MainGraph,
  Graph,
  Function,
  Node,
  Attribute,
  Initializer,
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
    {Message::Graph, wire::Graph::Initializer, Message::Tensor},
    {Message::Function, wire::Function::Node, Message::Node},
    {Message::Node, wire::Node::Attribute, Message::Attribute},
    {Message::Attribute, wire::Attribute::Graph, Message::Graph},
    {Message::Attribute, wire::Attribute::Tensor, Message::Tensor},
};

bool is_worth_detaching(const syntax::Tensor& tensor) {
  const bool is_in_one_piece = tensor.bytes.size() == 1 && tensor.integers.empty();
  if (tensor.external.empty() && !is_in_one_piece) return false;
  const StoredForm form = stored_form(tensor);
  if (tensor.external.empty() && std::ssize(tensor.bytes[0]) != form.bytes) return false;
  if (element_type(tensor.type, "").bits == 6) return false;
  return form.bytes / form.element.bytes() >=
         (form.element.is_float() ? kFewestFloats : kFewestIntegers);
}

class Detacher {
 public:
  Detacher(const std::string& path, const WeightKeeper& keep) : path_(path), keep_(keep) {}

  std::string copy(Message kind, std::string_view message, int depth) const {
    if (kind == Message::Initializer || kind == Message::Tensor) return copy_tensor(kind, message);
    if (depth > wire::kMaxNesting)
      fail({}, "graphs are nested more than {} deep", wire::kMaxNesting);
    std::string copied;
    wire::for_each_field(message, [&](const wire::Field& field) {
      const auto* member = std::ranges::find_if(kMembers, [&](const Member& candidate) {
        return candidate.parent == kind && candidate.number == field.number;
      });
      if (member == std::end(kMembers)) {
        copied += field.whole;
        return;
      }
      const int inner = depth + (member->kind == Message::Graph ? 1 : 0);
      protozero::pbf_writer(copied).add_message(field.number,
                                                copy(member->kind, field.bytes(), inner));
    });
    return copied;
  }

 private:
  std::string copy_tensor(Message kind, std::string_view message) const {
    const syntax::Tensor tensor = syntax::read_tensor(message);
    const bool detaches = kind == Message::Initializer && is_worth_detaching(tensor);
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
    DetachedWeight weight = {std::string(tensor.name), stored_form(tensor)};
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

}  // namespace tenon::onnx
