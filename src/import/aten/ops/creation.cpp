// Ops that make a tensor from numbers. One that takes a tensor as a pattern reads none of it.
#include <array>

#include "import/aten/ops/table.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs zeros_op(Node& node) { return {full(node.builder, node.shape(), 0, node.element())}; }

Exprs ones_op(Node& node) {
  return {full(node.builder, node.shape(), node.part == 1 ? 0 : 1, node.element())};
}

Exprs full_op(Node& node) {
  const Node::Name name = node.has("s") ? "s" : node.has("value") ? "value" : "fill_value";
  return {node.broadcast(node.converted(name), node.shape())};
}

Exprs eye_op(Node& node) {
  node.require(node.shape().size() == 2, "makes the shape {}", to_string(node.shape()));
  return {
      select(iota(node.builder, node.shape(), Dim(axis(0)) - axis(1)) == 0, ones_op(node)[0], 0)};
}

Exprs arange_op(Node& node) {
  const Shape shape = node.shape();
  node.require(shape.size() == 1, "makes the shape {}", to_string(shape));
  const auto is_whole = [&](Node::Name name) {
    using enum syntax::Argument::Kind;
    return !node.has(name) || node.argument(name).kind == Integer ||
           node.argument(name).kind == SymInt;
  };
  // As one formula, the optimizer can follow it into masks and indices.
  if (is_whole("start") && is_whole("step"))
    return {iota(node.builder, shape, node.size("start", 0) + node.size("step", 1) * axis(0))};
  const ElementType wide = node.element().is_float() ? kF64 : kI64;
  return {node.scalar("start", wide, 0) +
          node.scalar("step", wide, 1) * iota(node.builder, shape, axis(0)).to(wide)};
}

constexpr auto kCreationOps = std::to_array<OpDefinition>({
    {"zeros zeros_like new_zeros zero _efficientzerotensor", zeros_op, ByParts},
    {"empty.memory_format empty_like empty_strided empty_permuted new_empty new_empty_strided",
     zeros_op, ByParts},
    {"ones ones_like new_ones", ones_op, ByParts},
    {"full full_like new_full scalar_tensor fill.Scalar fill.Tensor", full_op, ByParts},
    {"eye eye.m", eye_op, ByParts},
    {"arange arange.start arange.start_step", arange_op},
});

}  // namespace

OpFamily creation_ops() { return kCreationOps; }

}  // namespace tenon::aten
