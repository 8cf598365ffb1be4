#include "import/common/reductions.h"

#include <cmath>

#include "import/common/creation.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

// A total of several tensors at once, by any associative step.
struct Fold {
  Exprs tensors, initial;
  std::function<Exprs(const Exprs& so_far, const Exprs& next)> step;

  graph::Block region() const {
    Builder& builder = tensors[0].builder();
    return builder.region(types_of(join(initial, initial)), [&](const Values& parameters) {
      const Exprs all = exprs_of(builder, parameters);
      const auto middle = all.begin() + std::ssize(initial);
      return values_of(step({all.begin(), middle}, {middle, all.end()}));
    });
  }

  Exprs over(const Axes& axes) const {
    Builder& builder = tensors[0].builder();
    return exprs_of(builder,
                    builder.reduce(values_of(tensors), values_of(initial), axes, region()));
  }

  Exprs running(int along) const {
    Builder& builder = tensors[0].builder();
    return exprs_of(builder,
                    builder.append(graph::Scan{along, false}, values_of(join(tensors, initial)),
                                   types_of(tensors), {region()}));
  }
};

Fold multiplying(Complex z) {
  return {z.parts(), {z.re.like(1), z.re.like(0)}, [](const Exprs& a, const Exprs& b) {
            return (Complex(a) * Complex(b)).parts();
          }};
}

Fold choosing(Expr x, Expr positions, bool largest, bool takes_last) {
  const auto choose = [=](const Exprs& so_far, const Exprs& next) -> Exprs {
    const Expr a = so_far[0], at_a = so_far[1], b = next[0], at_b = next[1];
    const Expr ties = (a == b) | (is_nan(a) & is_nan(b));
    const Expr is_better = (largest ? a > b : a < b) | is_nan(a);
    const Expr keeps = select(ties, takes_last ? at_a > at_b : at_a < at_b, is_better);
    return {select(keeps, a, b), select(keeps, at_a, at_b)};
  };
  return {{x, positions},
          {identity_of(largest ? ScalarOp::Maximum : ScalarOp::Minimum, x),
           identity_of(takes_last ? ScalarOp::Maximum : ScalarOp::Minimum, positions)},
          choose};
}

}  // namespace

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

Complex product(Complex z, const Axes& axes) {
  return axes.empty() ? z : Complex(multiplying(z).over(axes));
}

Complex running_product(Complex z, int along) { return Complex(multiplying(z).running(along)); }

Expr vector_norm(Expr x, const Axes& axes, double order) {
  if (std::isinf(order)) return reduce(order > 0 ? ScalarOp::Maximum : ScalarOp::Minimum, x, axes);
  if (order == 0) return reduce(ScalarOp::Add, (x != 0).to(x.element()), axes);
  if (order == 1) return reduce(ScalarOp::Add, x, axes);
  if (order == 2) return sqrt(reduce(ScalarOp::Add, x * x, axes));
  return pow(reduce(ScalarOp::Add, pow(x, order), axes), 1 / order);
}

Expr log_sum_exp(Expr x, const Axes& axes) {
  const Expr largest = reduce(ScalarOp::Maximum, x, axes);
  const Expr shift = select(is_finite(largest), largest, 0);
  return shift + log(reduce(ScalarOp::Add, exp(x - unreduce(shift, x.shape(), axes)), axes));
}

Expr running_log_sum_exp(Expr x, int along) {
  const auto add = [](const Exprs& a, const Exprs& b) { return Exprs{log_add_exp(a[0], b[0])}; };
  return Fold{{x}, {identity_of(ScalarOp::Maximum, x)}, add}.running(along)[0];
}

Expr unreduce(Expr total, const Shape& whole, const Axes& axes) {
  return broadcast(total, whole, other_axes(whole.size(), axes));
}

Expr keep_axes(Expr total, Shape whole, const Axes& axes) {
  place(whole, axes, Shape(axes.size(), 1));
  return unreduce(total, whole, axes);
}

Extremes extremes(Expr x, Expr positions, const Axes& axes, bool largest, bool takes_last) {
  const Exprs found = choosing(x, positions, largest, takes_last).over(axes);
  return {found[0], found[1]};
}

Extremes running_extremes(Expr x, int along, bool largest) {
  const Exprs found =
      choosing(x, iota(x.builder(), x.shape(), axis(along)), largest, true).running(along);
  return {found[0], found[1]};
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
