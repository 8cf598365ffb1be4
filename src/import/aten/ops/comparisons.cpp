// Ops that give Bools, and those that choose by them.
#include <array>
#include <cmath>
#include <functional>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

template <typename Relation>
Exprs compare_op(Node& node) {
  const ElementType common = common_type_of(node, "self", "other");
  const auto side = [&](Node::Name name) {
    return node.broadcast(node.scalar(name, common), node.shape());
  };
  return {Relation()(side("self"), side("other"))};
}

template <bool kIsEqual>
Exprs equality_op(Node& node) {
  if (!node.is_complex("self") && !node.is_complex("other"))
    return kIsEqual ? compare_op<std::equal_to<>>(node) : compare_op<std::not_equal_to<>>(node);
  const ElementType common = accumulator_type(common_type_of(node, "self", "other"));
  const auto side = [&](Node::Name name) {
    return node.complex(name).map(
        [&](Expr x) { return node.broadcast(x.to(common), node.shape()); });
  };
  const Complex z = side("self"), w = side("other");
  const Expr are_equal = (z.re == w.re) & (z.im == w.im);
  return {kIsEqual ? are_equal : ~are_equal};
}

Expr mask_of(const Node& node, Node::Name name) {
  return node.broadcast(truth_of(node, name), node.shape());
}

template <ScalarOp kOp>
Exprs logical_op(Node& node) {
  return {Expr::apply(kOp, {mask_of(node, "self"), mask_of(node, "other")})};
}

Exprs logical_not_op(Node& node) { return {~truth_of(node, "self")}; }

// Of a complex number, it holds if it does of either part.
template <Expr (*kHolds)(Expr)>
Exprs classify_op(Node& node) {
  if (node.is_complex("self"))
    return {kHolds(node.complex("self").re) | kHolds(node.complex("self").im)};
  const Expr x = node.tensor("self");
  return {kHolds(x.element().is_float() ? widen(x) : x.to(kF32))};
}

Expr is_plus_infinity(Expr x) { return x == HUGE_VAL; }
Expr is_minus_infinity(Expr x) { return x == -HUGE_VAL; }
Expr has_sign_bit(Expr x) { return x.bitcast(signed_integer(x.element().bits)) < 0; }

Exprs choose_between(const Node& node, Node::Name mask, Node::Name chosen, Node::Name other) {
  const auto side = [&](Node::Name name) {
    return node.broadcast(node.converted(name), node.shape());
  };
  return {select(mask_of(node, mask), side(chosen), side(other))};
}

Exprs where_op(Node& node) { return choose_between(node, "condition", "self", "other"); }
Exprs masked_fill_op(Node& node) { return choose_between(node, "mask", "value", "self"); }

template <typename Relation>
Exprs triangle_op(Node& node) {
  const Expr x = node.tensor("self");
  node.require(x.rank() >= 2, "has {}; expected matrices", type_name(x));
  const Expr diagonal = iota(node.builder, x.shape(), Dim(axis(x.rank() - 1)) - axis(x.rank() - 2));
  return {select(Relation()(diagonal, node.scalar("diagonal", kI64, 0)), x, 0)};
}

constexpr auto kComparisonOps = std::to_array<OpDefinition>({
    {"eq.Tensor eq.Scalar", equality_op<true>, WithComplex},
    {"ne.Tensor ne.Scalar", equality_op<false>, WithComplex},
    {"lt.Tensor lt.Scalar", compare_op<std::less<>>},
    {"le.Tensor le.Scalar", compare_op<std::less_equal<>>},
    {"gt.Tensor gt.Scalar", compare_op<std::greater<>>},
    {"ge.Tensor ge.Scalar", compare_op<std::greater_equal<>>},
    {"logical_and", logical_op<ScalarOp::And>, WithComplex},
    {"logical_or", logical_op<ScalarOp::Or>, WithComplex},
    {"logical_xor", logical_op<ScalarOp::Xor>, WithComplex},
    {"logical_not", logical_not_op, WithComplex},
    {"isnan", classify_op<is_nan>, WithComplex},
    {"isinf", classify_op<is_infinite>, WithComplex},
    {"isposinf", classify_op<is_plus_infinity>},
    {"isneginf", classify_op<is_minus_infinity>},
    {"signbit", classify_op<has_sign_bit>},
    {"where.self", where_op, ByParts},
    {"masked_fill.Scalar masked_fill.Tensor", masked_fill_op, ByParts},
    {"tril", triangle_op<std::less_equal<>>, ByParts},
    {"triu", triangle_op<std::greater_equal<>>, ByParts},
});

}  // namespace

OpFamily comparison_ops() { return kComparisonOps; }

}  // namespace tenon::aten
