// Ops that look elements up by indices or masks, and their counterparts that write.
#include "import/common/indexing.h"

#include <algorithm>
#include <array>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

// Nothing can be read from an empty tensor. If anything was to be, its index has ended the call.
Exprs unless_empty(const Node& node, Expr x, auto read) {
  if (element_count(x.shape()) != 0) return {read()};
  return {full(node.builder, node.shape(), 0, node.element())};
}

Exprs embedding_op(Node& node) {
  const Expr table = node.tensor("weight", 2);
  const Expr rows =
      checked_positions(node, node.tensor("indices"), table.size(0), Negatives::Refused);
  return unless_empty(node, table, [&] { return take(table, 0, rows); });
}

Exprs embedding_backward_op(Node& node) {
  const Shape shape = node.shape();
  node.require(shape.size() == 2, "makes the shape {}", to_string(shape));
  const Expr indices = node.tensor("indices");
  const Expr rows = ravel(checked_positions(node, indices, shape[0], Negatives::Refused)).to(kI64);
  const Shape flat = {rows.size(0), shape[1]};
  Expr incoming = widen(
      reshape(node.conform(node.tensor("grad_output"), join(indices.shape(), {shape[1]})), flat));
  const auto zeros = [&](const Shape& sizes) {
    return full(node.builder, sizes, 0, incoming.element());
  };
  if (element_count(shape) == 0) return {zeros(shape)};
  if (node.flag("scale_grad_by_freq")) {
    const Expr counts =
        scatter_along(zeros({shape[0]}), 0, rows, zeros(rows.shape()) + 1, ScalarOp::Add);
    incoming = incoming / unreduce(take(counts, 0, rows), flat, {1});
  }
  // What goes to the row -1 is dropped.
  const Expr kept = node.size("padding_idx") == -1
                        ? rows
                        : select(rows == node.scalar("padding_idx", kI64), -1, rows);
  return {scatter_along(zeros(shape), 0, unreduce(kept, flat, {1}), incoming, ScalarOp::Add)};
}

Exprs index_select_op(Node& node) {
  const Expr x = with_an_axis(node.tensor("self"));
  const int along = node.dim("dim", x.rank());
  const Expr positions =
      checked_positions(node, ravel(node.tensor("index")), x.size(along), Negatives::Refused);
  return unless_empty(node, x, [&] {
    const Expr taken = take(x, along, positions);
    return node.shape().empty() ? reshape(node.conform(taken, {1}), {}) : taken;
  });
}

Exprs gather_op(Node& node) {
  const Expr x = with_an_axis(node.tensor("self")), indices = node.tensor("index");
  if (element_count(indices.shape()) == 0)
    return {full(node.builder, node.shape(), 0, x.element())};
  const int along = node.dim("dim", x.rank());
  const Expr positions = element_positions(node, with_an_axis(indices), x.shape(), along);
  return unless_empty(node, x,
                      [&] { return reshape(gather_along(x, along, positions), indices.shape()); });
}

Exprs take_op(Node& node) {
  const Expr x = ravel(node.tensor("self"));
  const Expr positions =
      checked_positions(node, node.tensor("index"), x.size(0), Negatives::CountFromEnd);
  return unless_empty(node, x, [&] { return take(x, 0, positions); });
}

// What x[indices] names. The indices are broadcast together, and their axes take the place of those
// that they index, or come first if those are not neighbours.
struct Subscript {
  Subscript(const Node& node, const Shape& whole) {
    Axes indexed;
    Exprs indices;
    const std::span<const syntax::Argument> items = node.items("indices");
    node.require(items.size() <= whole.size(), "has {} indices for {} axes", items.size(),
                 whole.size());
    for (int a = 0; a < std::ssize(items); ++a) {
      if (items[a].kind == syntax::Argument::None) continue;
      node.require(!is_mask(node.tensor(items[a])), "picks by a mask, so a size depends on data");
      indexed.push_back(a);
      indices.push_back(node.tensor(items[a]));
    }
    node.require(!indices.empty(), "has no index");
    Shape common;
    for (const Expr& index : indices) common = node.common_shape(common, index.shape());
    const bool are_neighbours = indexed.back() - indexed.front() + 1 == std::ssize(indexed);
    const int first = are_neighbours ? indexed.front() : 0;
    const Axes rest = other_axes(whole.size(), indexed),
               picked = axis_range(first, first + std::ssize(common));
    shape = pick(whole, rest);
    shape.insert(shape.begin() + first, common.begin(), common.end());
    offsets.resize(whole.size());
    place(offsets, rest, pick(identity_map(shape.size()), other_axes(shape.size(), picked)));
    for (size_t i = 0; i < indices.size() && element_count(common) != 0; ++i) {
      const Dim& size = whole[indexed[i]];
      const Expr along = checked_positions(node, indices[i], size, Negatives::CountFromEnd);
      starts.push_back({indexed[i], size - 1});
      positions.push_back(
          along.rank() == 0 ? along : broadcast(node.broadcast(along, common), shape, picked));
    }
  }

  static bool is_mask(Expr index) { return index.element().is_bool() || index.element() == kU8; }

  Shape shape;
  IndexMap offsets;
  std::vector<graph::Start> starts;
  Exprs positions;
};

Exprs index_op(Node& node) {
  const Expr x = node.tensor("self");
  const Subscript at(node, x.shape());
  if (element_count(at.shape) == 0) return {full(node.builder, at.shape, 0, x.element())};
  return unless_empty(node, x,
                      [&] { return gather(x, {at.offsets, at.starts}, at.positions, at.shape); });
}

// What is assigned may have more axes than its place, if they are of size 1.
Expr assigned_values(const Node& node, size_t rank) {
  Expr values = node.converted("values");
  while (values.rank() > rank && values.size(0) == 1) values = index_along(values, 0, 0);
  return values;
}

// For each true element, how many come before it in row-major order; and how many there are.
std::pair<Expr, Expr> ranks_among_true(Expr mask) {
  const Expr ones = ravel(mask).to(kI64);
  return {reshape(running_total(ScalarOp::Add, ones, 0) - 1, mask.shape()),
          reduce(ScalarOp::Add, ones, {0})};
}

// Places that a mask does not pick read a value too, so there has to be one.
Expr take_for_mask(const Node& node, Expr values, int along, Expr ranks) {
  if (!node.facts().proves_at_most(1, values.size(along)))
    values = pad(values, values.like(0), replaced(values.shape(), along, values.size(along) + 1));
  return take(values, along, ranks);
}

// x[:, mask] = values, which needs no size that depends on data. The mask starts at the axis
// `first`.
Expr put_by_mask(const Node& node, Expr x, int first, Expr mask) {
  const Axes covered = axis_range(first, first + mask.rank());
  node.require(first + mask.rank() <= x.rank(), "has the mask {} for {}", type_name(mask),
               type_name(x));
  mask = node.conform(mask.to(kBool), pick(x.shape(), covered));
  const Shape rest = pick(x.shape(), other_axes(x.rank(), covered));
  Expr values = assigned_values(node, rest.size() + 1);
  const int along = first + values.rank() - static_cast<int>(rest.size() + 1);
  const Dim count = along < 0 ? 1 : values.size(along);
  values = node.broadcast(values, inserted(rest, first, count));
  if (count == 1) {
    values = unreduce(index_along(values, first, 0), x.shape(), covered);
  } else {
    const auto [ranks, found] = ranks_among_true(mask);
    node.require_in_call(found == number(found, count),
                         "has {} values for the {} places that its mask picks",
                         {iota(node.builder, {}, count), found});
    values = take_for_mask(node, values, first, ranks);
  }
  if (node.flag("accumulate"))
    values = Expr::apply(total_for(ScalarOp::Add, x.element()), {x, values});
  return select(broadcast(mask, x.shape(), covered), values, x);
}

Exprs index_put_op(Node& node) {
  const Expr x = node.tensor("self");
  const std::span<const syntax::Argument> items = node.items("indices");
  const auto is_given = [](const syntax::Argument& item) {
    return item.kind != syntax::Argument::None;
  };
  const auto first = std::ranges::find_if(items, is_given);
  if (std::ranges::count_if(items, is_given) == 1 && Subscript::is_mask(node.tensor(*first)))
    return {put_by_mask(node, x, static_cast<int>(first - items.begin()), node.tensor(*first))};

  const Subscript at(node, x.shape());
  if (element_count(at.shape) == 0 || element_count(x.shape()) == 0) return {x};
  const Expr values = node.broadcast(assigned_values(node, at.shape.size()), at.shape);
  std::optional<ScalarOp> combine;
  if (node.flag("accumulate")) combine = total_for(ScalarOp::Add, x.element());
  return {scatter(x, {at.offsets, at.starts, graph::Scatter::Drop}, values, at.positions, combine)};
}

Exprs masked_scatter_op(Node& node) {
  const Expr x = node.broadcast(node.tensor("self"), node.shape()),
             source = ravel(node.converted("source"));
  const Expr mask = node.broadcast(truth_of(node, "mask"), node.shape());
  const auto [ranks, found] = ranks_among_true(mask);
  const Expr count = iota(node.builder, {}, source.size(0));
  node.require_in_call(found <= count, "has {} values for the {} places that its mask picks",
                       {count, found});
  return {select(mask, take_for_mask(node, source, 0, ranks), x)};
}

Exprs masked_scatter_backward_op(Node& node) {
  const Expr incoming = node.tensor("grad_output");
  const Expr mask = ravel(node.broadcast(truth_of(node, "mask"), incoming.shape()));
  const Expr zeros = full(node.builder, node.shape(), 0, incoming.element());
  if (element_count(node.shape()) == 0) return {zeros};
  const Expr places = select(mask, ranks_among_true(mask).first, -1);
  return {reshape(scatter_along(ravel(zeros), 0, places, ravel(incoming)), node.shape())};
}

constexpr auto kIndexingOps = std::to_array<OpDefinition>({
    {"embedding", embedding_op, ByParts},
    {"embedding_dense_backward", embedding_backward_op, ByParts},
    {"index_select", index_select_op, ByParts},
    {"gather", gather_op, ByParts},
    {"take", take_op, ByParts},
    {"index.Tensor _unsafe_index.Tensor", index_op, ByParts},
    {"index_put _unsafe_index_put", index_put_op, ByParts},
    {"masked_scatter", masked_scatter_op, ByParts},
    {"masked_scatter_backward", masked_scatter_backward_op, ByParts},
});

}  // namespace

OpFamily indexing_ops() { return kIndexingOps; }

}  // namespace tenon::aten
