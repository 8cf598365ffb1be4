// Ops whose results have sizes that depend on data. Each ends a stage of the call.
#include <array>

#include "import/aten/exported/table.h"
#include "import/aten/ops/operands.h"
#include "import/common/indexing.h"
#include "import/common/sorting.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Dim measured_total(const Node& node, Expr counts) {
  const Dim total = node.translator.symbols().measure(
      node.syntax.name + ".size", reduce(ScalarOp::Add, ravel(counts).to(kI64), {0}));
  node.require_at_most(0, total, "makes {1} elements");
  return total;
}

// Tells PyTorch's symbol for one of a result's sizes its value, so that the result has a shape.
Dim name_result_size(const Node& node, int along, const std::function<Dim()>& size) {
  const auto& tensors = node.translator.graph().tensors;
  const auto type = node.wants(0) ? tensors.find(node.syntax.outputs[0].text) : tensors.end();
  node.require(type != tensors.end() && along < std::ssize(type->second.sizes),
               "has no result with an axis {}", along);
  Symbols& symbols = node.translator.symbols();
  if (const auto name = symbols.undefined(type->second.sizes[along])) symbols.define(*name, size());
  return symbols.evaluate(type->second.sizes[along]);
}

Expr positions_of_true(const Node& node, Expr mask) {
  const Dim count = measured_total(node, mask);
  node.require_at_most(count, element_count(mask.shape()), "finds {0} of {1} elements");
  return true_positions(mask, count);
}

Exprs coordinates_of_true(const Node& node, Expr mask) {
  return coordinates(positions_of_true(node, mask), with_an_axis(mask).shape());
}

Exprs item_op(Node& node) {
  const Expr x = node.tensor("self");
  node.require_equal(element_count(x.shape()), 1, "reads a number from {0} elements");
  return {reshape(x, {})};
}

Exprs nonzero_op(Node& node) {
  const Expr mask = truth_of(node, "self");
  return {slice(stack(coordinates_of_true(node, mask), 1), 1, 0, mask.rank())};
}

Exprs nonzero_tuple_op(Node& node) {
  return coordinates_of_true(node, truth_of(node, node.name_of_input(0)));
}

Exprs masked_select_op(Node& node) {
  const Exprs both = node.broadcast({node.tensor("self"), truth_of(node, "mask")});
  return {take(ravel(both[0]), 0, positions_of_true(node, both[1]))};
}

// For each of the copies, the position of its original.
Expr repeated_positions(const Node& node, Expr counts, int along) {
  const Dim total = name_result_size(node, along, [&] { return measured_total(node, counts); });
  return repeat_positions(node, counts.to(kI64), total);
}

Exprs repeat_by_counts_op(Node& node) {
  if (!node.has("self")) return {repeated_positions(node, node.tensor("repeats", 1), 0)};
  const Expr x = node.has("dim") ? node.tensor("self") : ravel(node.tensor("self"));
  const int along = node.axis(node.integer("dim", 0), x.rank());
  const Expr counts = node.broadcast(node.tensor("repeats"), {x.size(along)});
  return {take(x, along, repeated_positions(node, counts, along))};
}

// A mask stands for the coordinates of its true elements.
Exprs index_by_masks_op(Node& node) {
  const Shape whole = node.tensor("self").shape();
  syntax::Argument indices = {syntax::Argument::List};
  for (const syntax::Argument& item : node.items("indices")) {
    const Exprs given =
        item.kind == syntax::Argument::Tensor ? node.translator.parts_of(item) : Exprs();
    if (given.empty() || (given[0].element() != kBool && given[0].element() != kU8)) {
      indices.items.push_back(item);
      continue;
    }
    const int first = static_cast<int>(indices.items.size()), end = first + given[0].rank();
    node.require(first < end && end <= std::ssize(whole), "has the mask {} for the shape {}",
                 type_name(given[0]), to_string(whole));
    node.require(!node.part, "picks complex numbers by a mask");
    const Expr mask = node.conform(given[0].to(kBool), pick(whole, axis_range(first, end)));
    for (const Expr& along : coordinates_of_true(node, mask))
      indices.items.push_back(node.translator.argument_for(along));
  }
  return translate_as(node, "index.Tensor", {{"indices", indices}});
}

// PyTorch has no formula for its length if it cannot tell whether the bounds are within the axis.
Exprs measuring_slice_op(Node& node) {
  const Expr x = node.tensor("self");
  const int along = node.axis(node.integer("dim", 0), x.rank());
  name_result_size(node, along, [&] {
    const auto bound = [&](Node::Name name, const Dim& otherwise) {
      const Dim given = min(node.size(name, otherwise), kBeyondAnySize);
      return max(0, min(from_start(node.facts(), given, x.size(along)), x.size(along)));
    };
    const Dim span = max(0, bound("end", x.size(along)) - bound("start", 0));
    return node.facts().simplify(ceil_div(span, node.size("step", 1)));
  });
  return translate_as(node, "slice.Tensor");
}

// In a loop or a branch, an index that is data cannot become a size, and is looked up instead.
template <bool kWrites>
Exprs layer_by_data_op(Node& node) {
  const syntax::Argument& index = node.argument("index");
  const auto& formulas = node.translator.graph().formulas;
  if (is_outermost(node.builder) || !formulas.contains(index.text) ||
      node.translator.symbols().known(formulas.at(index.text)))
    return translate_as(node, node.syntax.op);
  const Expr x = node.tensor("self");
  const int along = node.axis(node.integer("dim"), x.rank());
  node.require_at_most(1, x.size(along), "takes a layer of an empty axis");
  const Expr position = checked_positions(node, node.conform(node.scalar("index", kI64), {}),
                                          x.size(along), Negatives::CountFromEnd);
  if (!kWrites) return {take(x, along, position)};
  return {put(x, along, position, node.conform(node.converted("src"), erased(x.shape(), along)))};
}

// The sorted values, where each element is among them, and how often each occurs.
Exprs unique_op(Node& node) {
  const Expr given = node.tensor("self"), x = widen(ravel(given));
  const Dim length = x.size(0);
  const Extremes sorted = sort(x, 0);
  const Expr is_first = (iota(node.builder, {length}, axis(0)) == 0) |
                        (sorted.values != pad(sorted.values, 0, {length}, {1}));
  const Expr starts = positions_of_true(node, is_first);
  const Expr groups = running_total(ScalarOp::Add, is_first.to(kI64), 0) - 1;
  const Expr ends = pad(starts, number(starts, length), starts.shape(), {-1});
  const Expr inverse = reshape(scatter_along(groups, 0, sorted.positions, groups), given.shape());
  const Expr nothing = full(node.builder, {0}, 0, kI64);
  return {take(sorted.values, 0, starts), node.flag("return_inverse") ? inverse : nothing,
          node.flag("return_counts") ? ends - starts : nothing};
}

constexpr auto kDataSizeOps = std::to_array<OpDefinition>({
    {"item _local_scalar_dense is_nonzero", item_op},
    {"nonzero argwhere", nonzero_op, WithComplex},
    {"nonzero_numpy where", nonzero_tuple_op, WithComplex},
    {"_unique2", unique_op},
    {"masked_select", masked_select_op},
    {"repeat_interleave.self_Tensor", repeat_by_counts_op, ByParts},
});

constexpr auto kMeasuringOps = std::to_array<OpDefinition>({
    {"index.Tensor", index_by_masks_op, ByParts},
    {"repeat_interleave.Tensor", repeat_by_counts_op},
    {"select.int", layer_by_data_op<false>, Views},
    {"select_scatter", layer_by_data_op<true>, ByParts},
    {"slice.Tensor", measuring_slice_op, Views},
});

}  // namespace

OpFamily data_size_ops() { return kDataSizeOps; }
OpFamily measuring_ops() { return kMeasuringOps; }

}  // namespace tenon::aten
