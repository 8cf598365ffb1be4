#include "import/common/reductions.h"

#include "import/common/creation.h"
#include "import/common/views.h"

namespace tenon::importing {

Expr identity_of(ScalarOp op, Expr like) {
  const ElementType type = like.element();
  if (op == ScalarOp::Add || op == ScalarOp::Multiply)
    return like.like(op == ScalarOp::Add ? 0 : 1);
  return like.with(
      like.builder().splat(op == ScalarOp::Maximum ? Scalar::lowest(type) : Scalar::highest(type)));
}

graph::Block combiner(Builder& builder, ScalarOp op, ElementType element) {
  if (!info(op).accepts(element))
    fail({}, "cannot {} elements of type {}", info(op).name, to_string(element));
  return builder.region({{element}, {element}},
                        [&](const Values& pair) { return Values{builder.compute(op, pair)}; });
}

Expr reduce(ScalarOp op, Expr x, const Axes& axes) {
  if (axes.empty()) return x;
  Builder& builder = x.builder();
  return x.with(builder.reduce({x.value()}, {identity_of(op, x).value()}, axes,
                               combiner(builder, op, x.element()))[0]);
}

Expr mean(Expr x, const Axes& axes) {
  return reduce(ScalarOp::Add, x, axes) / number(x, element_count(pick(x.shape(), axes)));
}

Expr running_total(ScalarOp op, Expr x, int along, bool reverse) {
  Builder& builder = x.builder();
  return x.with(builder.append(graph::Scan{along, reverse}, values_of({x, identity_of(op, x)}),
                               types_of({x}), {combiner(builder, op, x.element())})[0]);
}

Expr unreduce(Expr total, const Shape& whole, const Axes& axes) {
  return broadcast(total, whole, other_axes(whole.size(), axes));
}

Expr keep_axes(Expr total, Shape whole, const Axes& axes) {
  place(whole, axes, Shape(axes.size(), 1));
  return unreduce(total, whole, axes);
}

Extremes extremes(Expr x, Expr positions, const Axes& axes, bool largest, bool takes_last) {
  Builder& builder = x.builder();
  const graph::Type value = {x.element()};
  const graph::Type position = {positions.element()};
  graph::Block chooser = builder.region({value, position, value, position}, [&](const Values& all) {
    const Exprs pairs = exprs_of(builder, all);
    const Expr a = pairs[0], at_a = pairs[1], b = pairs[2], at_b = pairs[3];
    const Expr ties = (a == b) | (is_nan(a) & is_nan(b));
    const Expr is_better = (largest ? a > b : a < b) | is_nan(a);
    const Expr keeps = select(ties, takes_last ? at_a > at_b : at_a < at_b, is_better);
    return values_of({select(keeps, a, b), select(keeps, at_a, at_b)});
  });
  const Exprs initial = {
      identity_of(largest ? ScalarOp::Maximum : ScalarOp::Minimum, x),
      identity_of(takes_last ? ScalarOp::Maximum : ScalarOp::Minimum, positions)};
  const Values found =
      builder.reduce(values_of({x, positions}), values_of(initial), axes, std::move(chooser));
  return {x.with(found[0]), x.with(found[1])};
}

Extremes top_k(Expr x, int along, const Dim& count, bool largest) {
  // Reversing the order is its own inverse.
  const auto ordered = [&](Expr y) { return largest ? y : y.element().is_float() ? -y : ~y; };
  const int last = x.rank() - 1;
  const Expr keys = ordered(swap_axes(x, along, last));
  const Shape shape = replaced(keys.shape(), last, count);
  const Values found =
      x.builder().append(graph::TopK{}, {keys.value()}, {{x.element(), shape}, {kI32, shape}});
  return {swap_axes(ordered(x.with(found[0])), along, last),
          swap_axes(x.with(found[1]), along, last)};
}

}  // namespace tenon::importing
