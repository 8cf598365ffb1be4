// Ops that total an axis, or pick from one.
#include <set>

#include "import/common/norms.h"
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum ScalarOp;
using enum OpDefinition::Elements;

Expr keeping_axes(const Node& node, Expr total, const Shape& shape, const Axes& axes) {
  return node.flag("keepdims", true) ? keep_axes(total, shape, axes) : total;
}

Expr as_float(Expr x) { return x.element().is_float() ? x : x.to(kF64); }

// Of nothing, it is 0.
Expr average(Expr x, const Axes& axes) {
  const Expr sum = reduce(Add, as_float(x), axes);
  return (sum / number(sum, max(element_count(pick(x.shape(), axes)), 1))).to(x.element());
}

template <Expr (*kTotal)(Expr, const Axes&), bool kGrows = false>
Exprs reduction(Node& node) {
  const Expr x = node.input(0);
  std::set<int> named;  // which may name an axis twice
  for (const int64_t number : node.constant_integers("axes", 1).value_or(std::vector<int64_t>()))
    named.insert(node.axis(number, x.rank()));
  const bool takes_all = named.empty() && !node.flag("noop_with_empty_axes");
  const Axes axes = takes_all ? axis_range(0, x.rank()) : Axes(named.begin(), named.end());
  const bool is_shape = x.element() == kI64 && node.translator.known_sizes(node, x);
  Expr total = kTotal(x, axes);
  if (kGrows && x.element().is_integer() && !is_shape) {
    // Such a total saturates in ONNX Runtime, which takes it in f64.
    const Expr real = kTotal(x.to(kF64), axes);
    const Expr overflows = (real >= Scalar::highest(x.element()).to_double()) |
                           (real < Scalar::lowest(x.element()).to_double());
    total = select(overflows, real.to(x.element()), total);
  }
  return {keeping_axes(node, total, x.shape(), axes)};
}

// A few integers are combined one by one, so that the product of a shape is still a size.
template <ScalarOp kOp>
Expr total(Expr x, const Axes& axes) {
  const int64_t count = x.rank() == 1 ? x.size(0).constant().value_or(0) : 0;
  if (x.element() != kI64 || axes.empty() || count == 0 || count > 8) return reduce(kOp, x, axes);
  Expr so_far = index_along(x, 0, 0);
  for (int64_t i = 1; i < count; ++i) so_far = Expr::apply(kOp, {so_far, index_along(x, 0, i)});
  return so_far;
}

Expr sum_of_magnitudes(Expr x, const Axes& axes) { return reduce(Add, abs(x), axes); }
Expr sum_of_squares(Expr x, const Axes& axes) { return reduce(Add, x * x, axes); }
Expr length(Expr x, const Axes& axes) {
  return sqrt(sum_of_squares(as_float(x), axes)).to(x.element());
}
Expr log_sum(Expr x, const Axes& axes) {
  return log(reduce(Add, as_float(x), axes)).to(x.element());
}

Expr log_sum_of_exps(Expr x, const Axes& axes) {
  return log_sum_exp(as_float(x), axes).to(x.element());
}

template <bool kLargest>
Exprs arg_extreme(Node& node) {
  const Expr x = node.input(0);
  const int along = node.axis(node.integer("axis", 0), x.rank());
  const Dim rows = element_count(pick(x.shape(), other_axes(x.rank(), {along})));
  require_in_branch(node, max(x.size(along) - 1, -rows), "chooses from an axis of size 0");
  const Expr positions = iota(node.builder, x.shape(), axis(along), position_type(x.size(along)));
  const Extremes best = extremes(x, positions, {along}, kLargest, node.flag("select_last_index"));
  return {keeping_axes(node, best.positions.to(kI64), x.shape(), {along})};
}

Expr hardmax(Expr x, const Axes& axes) {
  const IndexMap point = identity_map(x.rank());
  const Expr positions =
      iota(x.builder(), x.shape(), linearize(pick(point, axes), pick(x.shape(), axes)));
  return (positions == unreduce(extremes(x, positions, axes, true).positions, x.shape(), axes))
      .to(x.element());
}

// Before opset 13, these worked on all axes from the named one on.
template <Expr (*kFunction)(Expr, const Axes&)>
Exprs of_rows(Node& node) {
  const Expr x = node.input(0);
  const int first = node.axis(node.integer("axis", node.version < 13 ? 1 : -1), x.rank());
  // Attention is fused only if there is a key.
  if (const Dim size = x.size(first); !node.translator.is_measured(size))
    node.choose({{size - 1}, {-size}}, size, 0, "works on rows of {0} elements");
  return {kFunction(x, axis_range(first, node.version < 13 ? x.rank() : first + 1))};
}

template <ScalarOp kOp>
Exprs cumulative(Node& node) {
  Expr x = node.input(0);
  static_cast<void>(node.scalar(1));
  const int along = node.axis(node.constant_integers(1)[0], x.rank());
  if (node.flag("exclusive")) {
    Index shift(x.rank());
    shift[along] = node.flag("reverse") ? -1 : 1;
    x = pad(x, identity_of(kOp, x), x.shape(), shift);
  }
  return {running_total(kOp, x, along, node.flag("reverse"))};
}

constexpr std::string_view kReduces = "axes keepdims noop_with_empty_axes";

constexpr OpDefinition kReductionOps[] = {
    {"ArgMax", arg_extreme<true>, 1, "axis keepdims select_last_index", Computes},
    {"ArgMin", arg_extreme<false>, 1, "axis keepdims select_last_index", Computes},
    {"CumProd", cumulative<Multiply>, 2, "exclusive reverse", Widened},
    {"CumSum", cumulative<Add>, 2, "exclusive reverse", Widened},
    {"Hardmax", of_rows<hardmax>, 1, "axis", Floats | Computes},
    {"LogSoftmax", of_rows<log_softmax>, 1, "axis", Floats | Computes},
    {"ReduceL1", reduction<sum_of_magnitudes, true>, 2, kReduces, Widened},
    {"ReduceL2", reduction<length>, 2, kReduces, Widened},
    {"ReduceLogSum", reduction<log_sum>, 2, kReduces, Widened},
    {"ReduceLogSumExp", reduction<log_sum_of_exps>, 2, kReduces, Widened},
    {"ReduceMax", reduction<total<Maximum>>, 2, kReduces, Computes},
    {"ReduceMean", reduction<average>, 2, kReduces, Widened},
    {"ReduceMin", reduction<total<Minimum>>, 2, kReduces, Computes},
    {"ReduceProd", reduction<total<Multiply>, true>, 2, kReduces, Widened},
    {"ReduceSum", reduction<total<Add>, true>, 2, kReduces, Widened},
    {"ReduceSumSquare", reduction<sum_of_squares, true>, 2, kReduces, Widened},
    {"Softmax", of_rows<softmax>, 1, "axis", Floats | Computes},
};

}  // namespace

OpFamily reduction_ops() { return kReductionOps; }

}  // namespace tenon::onnx
