// Ops that choose elements by their order.
#include <array>
#include <cmath>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"
#include "import/common/indexing.h"
#include "import/common/sorting.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

// A scalar was given an axis, which the results lose again.
Exprs without_added_axis(const Node& node, Expr values, Expr positions) {
  if (node.tensor("self").rank() > 0) return {values, positions};
  return {reshape(node.conform(values, {1}), {}), reshape(positions, {})};
}

Exprs sort_op(Node& node) {
  const Expr x = widen(with_an_axis(node.tensor("self")));
  const Extremes sorted = sort(x, node.dim("dim", x.rank(), -1), node.flag("descending"));
  return without_added_axis(node, sorted.values, sorted.positions);
}

// Eager leaves open which of equal elements it takes. This takes the first.
Exprs topk_op(Node& node) {
  const Expr x = with_an_axis(node.tensor("self"));
  const int along = node.dim("dim", x.rank(), -1);
  const Dim count = node.shape().empty() ? 1 : node.size("k");
  node.require_at_most(0, count, "takes {1} elements");
  node.require_at_most(count, x.size(along), "takes {0} elements of {1}");
  // In IEEE's total order, the signs of zeros and NaNs would count.
  const Expr keys = x.element().is_float() ? select(is_nan(x), NAN, widen(x) + 0.0) : x;
  const Expr positions = top_k(keys, along, count, node.flag("largest", true)).positions;
  return without_added_axis(node, gather_along(x, along, positions), positions);
}

// The element of each row that comes at a rank, and its position. `ranks` lacks the axis.
Exprs order_statistic(const Node& node, Expr x, int along, Expr ranks) {
  node.require_at_most(1, x.size(along), "chooses from an axis of size {1}");
  const Extremes sorted = sort(widen(x), along);
  const auto chosen = [&](Expr row) {
    const Expr kept = gather_along(row, along, broadcast_to(ranks, replaced(x.shape(), along, 1)));
    return node.shape().size() == x.rank() ? kept : index_along(kept, along, 0);
  };
  return {chosen(sorted.values), chosen(sorted.positions)};
}

Exprs kthvalue_op(Node& node) {
  const Expr x = with_an_axis(node.tensor("self"));
  const int along = node.dim("dim", x.rank(), -1);
  node.require_at_most(1, node.size("k"), "has the rank {1}");
  node.require_at_most(node.size("k"), x.size(along), "takes the element {0} of {1}");
  return order_statistic(node, x, along, iota(node.builder, {}, node.size("k") - 1));
}

// The lower of two middle elements. Unless NaNs are skipped, it is the first of them, if any.
template <bool kSkipsNans>
Exprs median_op(Node& node) {
  const Expr x = node.has("dim") ? with_an_axis(node.tensor("self")) : ravel(node.tensor("self"));
  if (!node.has("dim") && x.size(0) == 0) return {full(node.builder, {}, NAN, kF32)};
  const int along = node.dim("dim", x.rank(), 0);
  const Expr count =
      keep_axes(reduce(ScalarOp::Add, (~is_nan(x)).to(kI64), {along}), x.shape(), {along});
  const Expr middle = (count - 1) / 2;
  return order_statistic(
      node, x, along,
      kSkipsNans ? middle : select(count < number(count, x.size(along)), count, middle));
}

Exprs searchsorted_op(Node& node) {
  const Node::Name name = node.has("boundaries") ? "boundaries" : "sorted_sequence";
  const ElementType common = common_type_of(node, name, "self");
  Expr rows = widen(node.scalar(name, common));
  const Expr x = widen(node.scalar("self", common));
  const int last = rows.rank() - 1;
  node.require(last == 0 || (last > 0 && x.rank() == rows.rank()), "searches {} for {}",
               type_name(rows), type_name(x));
  if (last > 0) rows = node.conform(rows, replaced(x.shape(), last, rows.size(last)));
  if (node.has("sorter") && rows.size(last) != 0) {
    const Expr order = node.conform(node.tensor("sorter"), rows.shape());
    rows = gather_along(rows, last, element_positions(node, order, rows.shape(), last));
  }
  return {search_sorted(
      rows, x, node.flag("right") || node.text("side") == "right" ? Side::Right : Side::Left)};
}

// Each position as often as its count says. The sum of the counts is given.
Exprs repeat_positions_op(Node& node) {
  return {repeat_positions(node, node.tensor("repeats", 1).to(kI64), node.size("output_size"))};
}

Exprs nonzero_static_op(Node& node) {
  const Expr mask = truth_of(node, "self");
  const Expr fill = node.scalar("fill_value", kI64, -1);
  if (element_count(mask.shape()) == 0 || mask.rank() == 0)
    return {broadcast_to(fill, node.shape())};
  const Expr counts = running_total(ScalarOp::Add, ravel(mask).to(kI64), 0);
  const Expr positions =
      search_sorted(counts, iota(node.builder, {node.size("size")}, axis(0)), Side::Right);
  Exprs columns = coordinates(positions, mask.shape());
  for (Expr& column : columns)
    column = select(positions < number(positions, counts.size(0)), column, fill);
  return {stack(columns, 1)};
}

constexpr auto kSelectionOps = std::to_array<OpDefinition>({
    {"sort sort.stable", sort_op},
    {"topk", topk_op},
    {"kthvalue", kthvalue_op},
    {"median median.dim", median_op<false>},
    {"nanmedian nanmedian.dim", median_op<true>},
    {"searchsorted.Tensor searchsorted.Scalar bucketize.Tensor bucketize.Scalar", searchsorted_op},
    {"repeat_interleave.Tensor", repeat_positions_op},
    {"nonzero_static", nonzero_static_op, WithComplex},
});

}  // namespace

OpFamily selection_ops() { return kSelectionOps; }

}  // namespace tenon::aten
