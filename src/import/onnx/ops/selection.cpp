#include "import/onnx/ops/selection.h"

#include "import/common/control_flow.h"
#include "import/common/sorting.h"
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/indexing.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

Exprs non_zero(Node& node) {
  const Expr x = node.input(0);
  return {stack(
      coordinates(measured_true_positions(node, x != 0), x.rank() > 0 ? x.shape() : Shape{1}), 0)};
}

Exprs compress(Node& node) {
  const Expr x = node.has("axis") ? node.input(0) : ravel(node.input(0));
  const int along = node.axis(node.integer("axis", 0), x.rank());
  const Expr mask = ravel(node.input(1)).to(kBool);
  const Dim used = node.facts().simplify(min(mask.size(0), x.size(along)));
  if (used == 0) return {slice(x, along, 0, 0)};
  return {look_up(node, x, along, measured_true_positions(node, slice(mask, 0, 0, used)))};
}

Exprs top_k_op(Node& node) {
  const Expr x = node.input(0);
  const int along = node.axis(node.integer("axis", -1), x.rank());
  const Dim count = node.has("k") ? node.integer("k") : node.size(1);
  node.require_at_most(0, count, "takes {1} elements");
  node.require_at_most(count, x.size(along), "takes {0} elements of {1}");
  const Expr positions = best_positions(x, along, count, node.flag("largest", true));
  return {gather_along(x, along, positions), positions.to(kI64)};
}

// For each element of a matrix, whether it differs from the one above. Above the first row is 0.
Expr differs_from_previous(Expr rows) { return rows != pad(rows, 0, rows.shape(), {1}); }

// The positions of the rows in the order of their first columns, by a stable sort of each of those.
Expr order_by_prefix(Expr rows, Expr count) {
  const Expr unsorted = iota(rows.builder(), {rows.size(0)}, axis(0));
  const auto goes_on = [&](Expr step, const Exprs&) { return step < count; };
  return iterate(rows.builder(), {unsorted}, goes_on, [&](Expr step, const Exprs& order) {
    const Expr column = take(take(rows, 1, count - 1 - step), 0, order[0]);
    return Exprs{take(order[0], 0, sort(column, 0).positions)};
  })[0];
}

// In lexicographic order. A few columns most often decide it, so more are taken only while two
// different rows agree in all so far.
Expr order_of_rows(Expr rows) {
  Builder& builder = rows.builder();
  if (rows.size(1) == 1) return sort(index_along(rows, 1, 0), 0).positions.to(kI64);
  const Expr width = iota(builder, {}, rows.size(1));
  const Exprs initial = {iota(builder, {rows.size(0)}, axis(0)), width > 0};
  const auto goes_on = [](Expr, const Exprs& state) { return state[1]; };
  return iterate(builder, initial, goes_on, [&](Expr step, const Exprs&) -> Exprs {
    const Expr count = minimum(8 << (2 * step), width), order = order_by_prefix(rows, count);
    const Expr deciding = select(differs_from_previous(take(rows, 0, order)),
                                 iota(builder, rows.shape(), axis(1)), width);
    const Expr first = reduce(ScalarOp::Minimum, deciding, {1});
    return {order, reduce(ScalarOp::Maximum, (first >= count) & (first < width), {0})};
  })[0];
}

// Equal slices are neighbours once sorted, and the first of each run is the earliest.
Exprs unique(Node& node) {
  const Expr x = node.has("axis") ? node.input(0) : ravel(node.input(0));
  const int along = node.axis(node.integer("axis", 0), x.rank());
  const Dim size = x.size(along);
  const Expr rows =
      reshape(move_axis(x, along, 0), {size, element_count(erased(x.shape(), along))});
  const Expr order = order_of_rows(rows);
  const Expr starts_run =
      reduce(ScalarOp::Maximum, differs_from_previous(take(rows, 0, order)), {1}) |
      (iota(node.builder, {size}, axis(0)) == 0);
  const Expr starts = measured_true_positions(node, starts_run);
  const Shape runs = starts.shape();
  Expr firsts = gather_along(order, 0, starts);
  Expr counts = pad(starts, number(starts, size), runs, {-1}) - starts;
  Expr inverse =
      scatter_along(order, 0, order, running_total(ScalarOp::Add, starts_run.to(kI64), 0) - 1);
  if (!node.flag("sorted", true)) {
    const Expr by_arrival = sort(firsts, 0).positions.to(kI64);
    firsts = gather_along(firsts, 0, by_arrival);
    counts = gather_along(counts, 0, by_arrival);
    inverse = gather_along(
        scatter_along(by_arrival, 0, by_arrival, iota(node.builder, runs, axis(0))), 0, inverse);
  }
  return {take(x, along, firsts), firsts, inverse, counts};
}

constexpr OpDefinition kSelectionOps[] = {
    {"Compress", compress, 2, "axis", Moves},
    {"NonZero", non_zero, 1, "", Computes},
    {"TopK", top_k_op, 2, "axis k largest sorted", Computes},
    {"Unique", unique, 1, "axis sorted", Computes},
};

}  // namespace

Expr measured_true_positions(const Node& node, Expr mask) {
  mask = ravel(mask);
  const Dim count = node.translator.sizes_of(node, reduce(ScalarOp::Add, mask.to(kI64), {0}))[0];
  node.require_at_most(0, count, "finds {1} elements");
  node.require_at_most(count, mask.size(0), "finds {0} of {1} elements");
  return true_positions(mask, count);
}

// Adding 0 makes the two zeros equal.
Expr best_positions(Expr x, int along, const Dim& count, bool largest) {
  return top_k(x.element().is_float() ? x + 0.0 : x, along, count, largest).positions;
}

OpFamily selection_ops() { return kSelectionOps; }

}  // namespace tenon::onnx
