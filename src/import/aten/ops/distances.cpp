// The distances between pairs of rows, and their gradients.
#include <array>
#include <cmath>

#include "import/aten/ops/table.h"
#include "import/common/indexing.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

Expr distances_of(const Node& node, Expr differences) {
  return vector_norm(abs(differences), {differences.rank() - 1}, node.real("p", 2));
}

// Where a distance has no slope, as at 0, eager takes it to be flat.
Expr gradient_of_differences(const Node& node, Expr differences, Node::Name distances) {
  const int last = differences.rank() - 1;
  const auto spread = [&](Node::Name name) {
    return unreduce(node.conform(widen(node.tensor(name)), erased(differences.shape(), last)),
                    differences.shape(), {last});
  };
  const double order = node.real("p");
  const Expr signed_gradient = spread("grad_output") * sign(differences),
             distance = spread(distances);
  if (order == 0) return full(node.builder, differences.shape(), 0, differences.element());
  if (order == 1) return signed_gradient;
  if (std::isinf(order)) return select(abs(differences) == distance, signed_gradient, 0);
  const Expr share = abs(differences) / distance;
  return select(differences == 0, 0,
                signed_gradient * (order == 2 ? share : pow(share, order - 1)));
}

// [batch..., rows of x1, rows of x2, features], where `pairs` is that shape without the features.
Expr differences_across(const Node& node, const Shape& pairs) {
  const Expr a = widen(node.tensor("x1")), b = widen(node.tensor("x2"));
  node.require(a.rank() >= 2 && b.rank() >= 2, "has {} and {}; expected matrices", type_name(a),
               type_name(b));
  const Shape shape = join(pairs, {a.size(a.rank() - 1)});
  return node.broadcast(insert_axis(a, a.rank() - 1), shape) -
         node.broadcast(insert_axis(b, b.rank() - 2), shape);
}

Exprs cdist_op(Node& node) { return {distances_of(node, differences_across(node, node.shape()))}; }

Exprs cdist_backward_op(Node& node) {
  if (element_count(node.tensor("cdist").shape()) == 0)
    return {full(node.builder, node.shape(), 0, node.element())};
  const Expr differences = differences_across(node, node.tensor("cdist").shape());
  return {reduce(ScalarOp::Add, gradient_of_differences(node, differences, "cdist"),
                 {differences.rank() - 2})};
}

// The pairs of rows i < j of a matrix, in row-major order.
struct RowPairs {
  RowPairs(const Node& node, Expr x, const Dim& count)
      : first(iota(x.builder(), {count}, axis(0))), second(first) {
    node.require_at_most(2 * count, x.size(0) * x.size(0), "has more pairs than its rows make");
    // Counted from the end, the pairs of each i start at a triangular number.
    const Expr back = number(first, count - 1) - first, last = number(first, x.size(0) - 1);
    const Expr run = ((sqrt((8 * back + 1).to(kF64)) - 1) / 2).to(kI64);
    first = last - 1 - run;
    second = last - (back - run * (run + 1) / 2);
  }

  Expr differences(Expr x) const { return take(x, 0, first) - take(x, 0, second); }

  Expr first, second;
};

Exprs pdist_op(Node& node) {
  const Expr x = widen(node.tensor("self", 2));
  const Dim count = element_count(node.shape());
  if (count == 0) return {full(node.builder, {0}, 0, x.element())};
  return {distances_of(node, RowPairs(node, x, count).differences(x))};
}

Exprs pdist_backward_op(Node& node) {
  const Expr x = widen(node.tensor("self", 2)),
             zeros = full(node.builder, x.shape(), 0, x.element());
  const Dim count = node.tensor("pdist", 1).size(0);
  if (count == 0) return {zeros};
  const RowPairs pairs(node, x, count);
  const Expr each = gradient_of_differences(node, pairs.differences(x), "pdist");
  const auto added = [&](Expr total, Expr rows, Expr terms) {
    return scatter_along(total, 0, unreduce(rows, terms.shape(), {1}), terms, ScalarOp::Add);
  };
  return {added(added(zeros, pairs.first, each), pairs.second, -each)};
}

constexpr auto kDistanceOps = std::to_array<OpDefinition>({
    {"_cdist_forward", cdist_op},
    {"_cdist_backward", cdist_backward_op},
    {"_pdist_forward", pdist_op},
    {"_pdist_backward", pdist_backward_op},
});

}  // namespace

OpFamily distance_ops() { return kDistanceOps; }

}  // namespace tenon::aten
