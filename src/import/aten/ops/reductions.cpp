// Ops that total axes, or pick from them.
#include "import/common/reductions.h"

#include <algorithm>
#include <array>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

// The axes that `dim` names, or all of them if it names none.
Axes reduced_axes(const Node& node, Expr x) {
  Axes axes = node.axes(node.integers("dim"), std::max(x.rank(), 1));
  if (axes.empty() || x.rank() == 0) return axis_range(0, x.rank());
  std::ranges::sort(axes);
  return axes;
}

// Gives totals of x the axes back, if the node keeps them.
Exprs as_reduced(const Node& node, Expr x, const Axes& axes, Exprs totals) {
  if (node.flag("keepdim")) {
    for (Expr& total : totals) total = keep_axes(total, x.shape(), axes);
  }
  return totals;
}

Exprs reduce_by(const Node& node, Expr x, auto formula) {
  const Axes axes = reduced_axes(node, x);
  return as_reduced(node, x, axes, {formula(x, axes)});
}

Exprs reduce_by(const Node& node, Expr x, ScalarOp op) {
  return reduce_by(node, x, [&](Expr y, const Axes& axes) {
    return reduce(total_for(op, y.element()), y, axes);
  });
}

// Elements are converted to the result's type before they are totalled.
Expr summands_of(const Node& node) { return widen(node.converted("self")); }

template <ScalarOp kOp>
Exprs total_op(Node& node) {
  return reduce_by(node, summands_of(node), kOp);
}

Exprs mean_op(Node& node) { return reduce_by(node, summands_of(node), mean); }

Exprs nansum_op(Node& node) {
  const Expr x = node.tensor("self");
  return reduce_by(node, widen(select(is_nan(x), 0, x).to(node.element())), ScalarOp::Add);
}

Exprs prod_op(Node& node) {
  if (!node.result().element.is_complex()) return total_op<ScalarOp::Multiply>(node);
  const Complex z = node.complex("self").to(node.element());
  const Axes axes = reduced_axes(node, z.re);
  return as_reduced(node, z.re, axes, product(z, axes).parts());
}

Exprs aminmax_op(Node& node) {
  return join(total_op<ScalarOp::Minimum>(node), total_op<ScalarOp::Maximum>(node));
}

// Unlike the others, these take an empty list to mean no axis.
template <ScalarOp kOp>
Exprs quantifier_op(Node& node) {
  const Expr holds = truth_of(node, "self");
  if (node.has("dim") && node.items("dim").empty()) return {holds};
  return reduce_by(node, holds, kOp);
}

Exprs count_nonzero_op(Node& node) {
  return reduce_by(node, truth_of(node, "self").to(kI64), ScalarOp::Add);
}

// Gives the variance or its root, and then the mean, which a node may leave out.
template <bool kTakesRoot>
Exprs variance_op(Node& node) {
  const Exprs parts =
      node.is_complex("self") ? node.complex("self").parts() : Exprs{widen(node.tensor("self"))};
  const Shape shape = parts[0].shape();
  const Axes axes = reduced_axes(node, parts[0]);
  Exprs means;
  std::optional<Expr> squares;
  for (const Expr& x : parts) {
    means.push_back(mean(x, axes));
    const Expr deviation = x - unreduce(means.back(), shape, axes);
    squares = squares ? *squares + deviation * deviation : deviation * deviation;
  }
  const Expr correction =
      node.scalar("correction", squares->element(), node.flag("unbiased", true));
  const Expr freedom =
      maximum(number(correction, element_count(pick(shape, axes))) - correction, 0);
  const Expr variance = reduce(ScalarOp::Add, *squares, axes) / freedom;
  return as_reduced(node, parts[0], axes, join({kTakesRoot ? sqrt(variance) : variance}, means));
}

Exprs vector_norm_op(Node& node) {
  const double order = node.real("ord", 2);
  const Expr sizes = node.is_complex("self") ? modulus(node.complex("self").to(node.math_type()))
                                             : abs(summands_of(node));
  return reduce_by(node, sizes,
                   [&](Expr x, const Axes& axes) { return vector_norm(x, axes, order); });
}

Exprs logsumexp_op(Node& node) { return reduce_by(node, summands_of(node), log_sum_exp); }

// Without an axis, a position is the row-major one.
template <bool kLargest>
Exprs extremes_op(Node& node) {
  const Expr x = node.tensor("self");
  const Expr rows = node.has("dim") ? with_an_axis(x) : ravel(x);
  const int along = node.dim("dim", rows.rank(), 0);
  const Expr positions =
      iota(node.builder, rows.shape(), axis(along), position_type(rows.size(along)));
  const Extremes best = extremes(widen(rows), positions, {along}, kLargest);
  return as_reduced(node, x, reduced_axes(node, x), {best.values, best.positions});
}

template <bool kLargest>
Exprs arg_extreme_op(Node& node) {
  return {extremes_op<kLargest>(node)[1]};
}

template <ScalarOp kOp>
Exprs running_total_op(Node& node) {
  const Expr x = summands_of(node);
  if (x.rank() == 0) return {x};
  // Eager keeps a running f32 in f64, so its error does not grow along the axis.
  const Expr wide = node.element() == kF32 ? x.to(kF64) : x;
  return {running_total(total_for(kOp, x.element()), wide, node.dim("dim", x.rank()))};
}

Exprs cumprod_op(Node& node) {
  if (!node.result().element.is_complex()) return running_total_op<ScalarOp::Multiply>(node);
  const Complex z = node.complex("self").to(node.element());
  return (z.re.rank() == 0 ? z : running_product(z, node.dim("dim", z.re.rank()))).parts();
}

template <bool kLargest>
Exprs running_extremes_op(Node& node) {
  const Expr x = node.tensor("self");
  if (x.rank() == 0) return {x, iota(node.builder, {}, 0)};
  const Extremes best = running_extremes(widen(x), node.dim("dim", x.rank()), kLargest);
  return {best.values, best.positions};
}

Exprs logcumsumexp_op(Node& node) {
  const Expr x = summands_of(node);
  return {x.rank() == 0 ? x : running_log_sum_exp(x, node.dim("dim", x.rank()))};
}

constexpr auto kReductionOps = std::to_array<OpDefinition>({
    {"sum sum.dim_IntList", total_op<ScalarOp::Add>, ByParts},
    {"nansum", nansum_op},
    {"mean mean.dim", mean_op, ByParts},
    {"prod prod.dim_int", prod_op, WithComplex},
    {"amax max", total_op<ScalarOp::Maximum>},
    {"amin min", total_op<ScalarOp::Minimum>},
    {"aminmax", aminmax_op},
    {"any any.dim any.dims _is_any_true", quantifier_op<ScalarOp::Maximum>, WithComplex},
    {"all all.dim all.dims _is_all_true", quantifier_op<ScalarOp::Minimum>, WithComplex},
    {"count_nonzero count_nonzero.dim_IntList", count_nonzero_op, WithComplex},
    {"var.correction var_mean.correction", variance_op<false>, WithComplex},
    {"std.correction std_mean.correction", variance_op<true>, WithComplex},
    {"linalg_vector_norm", vector_norm_op, WithComplex},
    {"logsumexp", logsumexp_op},
    {"max.dim", extremes_op<true>},
    {"min.dim", extremes_op<false>},
    {"argmax", arg_extreme_op<true>},
    {"argmin", arg_extreme_op<false>},
    {"cumsum", running_total_op<ScalarOp::Add>, ByParts},
    {"cumprod", cumprod_op, WithComplex},
    {"cummax", running_extremes_op<true>},
    {"cummin", running_extremes_op<false>},
    {"logcumsumexp", logcumsumexp_op},
});

}  // namespace

OpFamily reduction_ops() { return kReductionOps; }

}  // namespace tenon::aten
