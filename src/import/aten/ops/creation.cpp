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
  node.require(!node.is_complex("start") && !node.is_complex("step"), "counts in complex steps");
  if (node.part == 1) return zeros_op(node);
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

// Each half counts from its own end, so both ends are exact. They are first given the result's
// type.
Expr evenly_spaced(const Node& node, ElementType type) {
  const Dim steps = node.size("steps");
  const auto bound = [&](Node::Name name) {
    return node.conform(node.converted(name), {}).to(type);
  };
  const Expr start = bound("start"), end = bound("end");
  const Expr step = (end - start) / number(start, max(steps - 1, 1));
  const Expr i = iota(node.builder, {steps}, axis(0));
  const Expr is_early = i < number(i, max(floor_div(steps, 2), 1));
  return select(is_early, start + step * i.to(type),
                end - step * (number(i, steps - 1) - i).to(type));
}

Exprs linspace_op(Node& node) {
  return {evenly_spaced(node, node.element().is_float() ? node.math_type() : kF64)};
}

Exprs logspace_op(Node& node) {
  const Expr base = node.scalar("base", kF64, 10);
  if (!node.result().element.is_complex()) return {pow(base, evenly_spaced(node, kF64))};
  Exprs exponents;
  for (const int part : {0, 1}) {
    node.part = part;
    exponents.push_back(evenly_spaced(node, kF64));
  }
  return power({base, base.like(0)}, Complex(exponents)).parts();
}

constexpr auto kCreationOps = std::to_array<OpDefinition>({
    {"zeros zeros_like new_zeros zero _efficientzerotensor", zeros_op, ByParts},
    {"empty.memory_format empty_like empty_strided empty_permuted new_empty new_empty_strided",
     zeros_op, ByParts},
    {"ones ones_like new_ones", ones_op, ByParts},
    {"full full_like new_full scalar_tensor fill.Scalar fill.Tensor", full_op, ByParts},
    {"eye eye.m", eye_op, ByParts},
    {"arange arange.start arange.start_step", arange_op, ByParts},
    {"linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor", linspace_op,
     ByParts},
    {"logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor", logspace_op,
     WithComplex},
});

}  // namespace

OpFamily creation_ops() { return kCreationOps; }

}  // namespace tenon::aten
