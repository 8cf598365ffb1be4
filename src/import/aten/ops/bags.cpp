// Embedding bags: the sum, mean or maximum of runs of a table's rows, and their gradients.
#include <array>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"
#include "import/common/indexing.h"
#include "import/common/sorting.h"

namespace tenon::aten {
namespace {

enum class BagMode : uint8_t { Sum, Mean, Max };

// -1 stands for none, except to the op that users call, which counts it from the end.
Expr padding_row(const Node& node, const Dim& table_rows) {
  const Dim given = node.size("padding_idx", -1);
  const bool wraps = node.syntax.op == "embedding_bag.padding_idx" && node.has("padding_idx");
  return iota(node.builder, {}, wraps ? from_start(node.facts(), given, table_rows) : given);
}

// Which row of the table each index names, and which bag that goes to.
struct Bags {
  Bags(const Node& node, const Dim& table_rows, const Dim& count)
      : mode(static_cast<BagMode>(node.integer("mode", 0))),
        count(count),
        rows(checked_positions(node, node.tensor("indices", 1), table_rows, Negatives::Refused)
                 .to(kI64)),
        owners(search_sorted(node.tensor("offsets", 1).to(kI64),
                             iota(node.builder, rows.shape(), axis(0)), Side::Right) -
               1),
        counts((rows != padding_row(node, table_rows)) & (owners < number(owners, count))) {
    node.require(mode <= BagMode::Max, "has the mode {}", node.integer("mode", 0));
    node.require(table_rows != 0, "has an empty table");
  }

  // Totals what there is for each index, into `initial`, which has a row for each bag.
  Expr collect(ScalarOp op, Expr initial, Expr each) const {
    return scatter_along(initial, 0, broadcast(select(counts, owners, -1), each.shape(), {0}), each,
                         op);
  }
  Expr sizes() const {
    return collect(ScalarOp::Add, full(rows.builder(), {count}, 0, kI64), counts.to(kI64));
  }

  BagMode mode;
  Dim count;
  Expr rows, owners;
  Expr counts;  // it is no padding, and lies before the end of the last bag
};

Expr weighted_by_sample(const Node& node, Expr x) {
  if (!node.has("per_sample_weights")) return x;
  return x * node.vector_along(node.scalar("per_sample_weights", x.element()), x.shape(), 0);
}

Expr divided_by_size(const Bags& bags, Expr x) {
  if (bags.mode != BagMode::Mean) return x;
  return x / unreduce(maximum(bags.sizes(), 1).to(x.element()), x.shape(), {1});
}

void check_bag_offsets(const Node& node, const Dim& index_count) {
  const Expr offsets = node.tensor("offsets", 1);
  node.require_within_in_call(offsets, 0, index_count + 1,
                              "has the offset {}; expected at least 0 and below {}");
  const Expr first = slice(offsets, 0, 0, node.facts().simplify(min(offsets.size(0), 1)));
  node.require_within_in_call(first, 0, 1,
                              "has the first offset {}; expected at least 0 and below {}");
}

// The last three results serve the gradient. Eager leaves out or pads those that it does not need.
Exprs embedding_bag_op(Node& node) {
  const Expr table = node.tensor("weight", 2);
  const Shape shape = node.shape();
  node.require(shape.size() == 2, "makes the shape {}", to_string(shape));
  const Bags bags(node, table.size(0), shape[0]);
  check_bag_offsets(node, bags.rows.size(0));
  const auto fitted = [&](Expr vector, size_t output) {
    node.require(node.shape(output).size() == 1, "has no vector as its output {}", output);
    return pad(vector, 0, node.shape(output));
  };
  const Expr each = weighted_by_sample(node, widen(take(table, 0, bags.rows))),
             sizes = bags.sizes();
  const auto start = [&](ScalarOp op, Expr like) {
    return broadcast_to(identity_of(op, like), replaced(each.shape(), 0, shape[0]));
  };
  const auto total = [&](ScalarOp op, Expr x) { return bags.collect(op, start(op, x), x); };
  if (bags.mode != BagMode::Max)
    return {divided_by_size(bags, total(ScalarOp::Add, each)), fitted(bags.owners, 1),
            fitted(sizes, 2), fitted(sizes, 3)};

  const Expr largest = total(ScalarOp::Maximum, each);
  const Expr is_beaten = each < take(largest, 0, bags.owners);
  const Expr first = total(ScalarOp::Minimum,
                           select(is_beaten, INT64_MAX, iota(node.builder, each.shape(), axis(0))));
  const Expr is_empty = unreduce(sizes == 0, largest.shape(), {1});
  const Expr winners = bags.rows.size(0) == 0 ? first : take(bags.rows, 0, first);
  return {select(is_empty, 0, largest), fitted(bags.owners, 1), fitted(sizes, 2),
          select(is_empty, 0, winners)};
}

Exprs embedding_bag_backward_op(Node& node) {
  node.require(!node.flag("scale_grad_by_freq"), "scales by frequency");
  const Expr incoming = widen(node.tensor("grad", 2));
  const Expr zeros =
      full(node.builder, {node.size("num_weights"), incoming.size(1)}, 0, incoming.element());
  const Bags bags(node, zeros.size(0), incoming.size(0));
  if (bags.count == 0) return {zeros};
  if (bags.mode == BagMode::Max) {
    const Expr winners = node.conform(node.scalar("maximum_indices", kI64), incoming.shape());
    const Expr is_empty = unreduce(bags.sizes() == 0, incoming.shape(), {1});
    return {scatter_along(zeros, 0, select(is_empty, -1, winners), incoming, ScalarOp::Add)};
  }
  const Expr each = weighted_by_sample(node, take(divided_by_size(bags, incoming), 0, bags.owners));
  return {scatter_along(zeros, 0, unreduce(select(bags.counts, bags.rows, -1), each.shape(), {1}),
                        each, ScalarOp::Add)};
}

Exprs sample_weights_backward_op(Node& node) {
  const Expr incoming = node.tensor("grad", 2), table = node.tensor("weight", 2);
  const Bags bags(node, table.size(0), incoming.size(0));
  if (bags.count == 0) return {full(node.builder, node.shape(), 0, node.element())};
  const Expr products = widen(take(incoming, 0, bags.owners)) * widen(take(table, 0, bags.rows));
  return {select(bags.counts, reduce(ScalarOp::Add, products, {1}), 0)};
}

constexpr auto kBagOps = std::to_array<OpDefinition>({
    {"_embedding_bag _embedding_bag_forward_only embedding_bag.padding_idx", embedding_bag_op},
    {"_embedding_bag_backward", embedding_bag_backward_op},
    {"_embedding_bag_per_sample_weights_backward", sample_weights_backward_op},
});

}  // namespace

OpFamily bag_ops() { return kBagOps; }

}  // namespace tenon::aten
