// Ops that read or replace a part of a tensor, whose place does not depend on data.
#include <algorithm>
#include <array>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"
#include "import/common/indexing.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

// No axis is this long. "To the end" is written as the largest i64, which arithmetic would
// overflow.
constexpr int64_t kBeyondAnyAxis = int64_t{1} << 48;

// For each position in a part, the one in the whole. No entry falls as the position rises.
using Placing = IndexMap (*)(const Node&, const Shape& whole, const Shape& part);

int rank_of(const Shape& shape) { return static_cast<int>(shape.size()); }

void require_part_rank(const Node& node, const Shape& whole, const Shape& part, int more) {
  node.require(!whole.empty() && rank_of(part) == rank_of(whole) + more, "cannot take {} from {}",
               to_string(part), to_string(whole));
}

Dim slice_bound(const Node& node, Node::Name name, int64_t otherwise) {
  const Dim given = node.size(name, otherwise);
  return given.is_constant() ? std::clamp(given.offset(), -kBeyondAnyAxis, kBeyondAnyAxis) : given;
}

// How many elements it takes is known already, which spares most of the clamping.
IndexMap place_slice(const Node& node, const Shape& whole, const Shape& part) {
  require_part_rank(node, whole, part, 0);
  const Facts& facts = node.facts();
  const int along = node.dim("dim", rank_of(whole), 0);
  const Dim &size = whole[along], &count = part[along];
  const Dim step = slice_bound(node, "step", 1);
  node.require_at_most(1, step, "has the step {1}");
  const Dim start = slice_bound(node, "start", 0);
  Dim first = max(from_start(facts, start, size), 0);
  if (!facts.proves_at_most(1, count)) first = min(first, size);
  if (start != 0 && step == 1 && slice_bound(node, "end", kBeyondAnyAxis) == kBeyondAnyAxis)
    first = size - count;
  return replaced(identity_map(whole.size()), along, facts.simplify(first) + step * axis(along));
}

IndexMap place_layer(const Node& node, const Shape& whole, const Shape& part) {
  require_part_rank(node, whole, part, -1);
  const int along = node.dim("dim", rank_of(whole));
  return inserted(identity_map(part.size()), along,
                  from_start(node.facts(), node.size("index"), whole[along]));
}

IndexMap place_diagonal(const Node& node, const Shape& whole, const Shape& part) {
  require_part_rank(node, whole, part, -1);
  const Axes plane = node.axes({node.integer("dim1", 0), node.integer("dim2", 1)}, rank_of(whole));
  const Dim offset = slice_bound(node, "offset", 0), along = axis(part.size() - 1);
  const auto from = [&](const Dim& first, int a) {
    return node.facts().simplify(min(max(first, 0), whole[a])) + along;
  };
  IndexMap source(whole.size());
  place(source, other_axes(whole.size(), plane), identity_map(part.size() - 1));
  place(source, plane, {from(-offset, plane[0]), from(offset, plane[1])});
  return source;
}

IndexMap place_windows(const Node& node, const Shape& whole, const Shape& part) {
  if (whole.empty()) return {};
  require_part_rank(node, whole, part, 1);
  const int along = node.dim("dimension", rank_of(whole));
  node.require_at_most(1, node.size("step"), "has the step {1}");
  return replaced(identity_map(whole.size()), along,
                  node.size("step") * axis(along) + axis(whole.size()));
}

IndexMap checked_place(const Node& node, Placing placing, const Shape& whole, const Shape& part) {
  const IndexMap source = placing(node, whole, part);
  if (element_count(part) == 0) return source;
  Index last = part;
  for (Dim& position : last) position = position - 1;
  constexpr std::string_view kOutside =
      "has the index {0}, which is out of range for an axis of size {1}";
  for (size_t a = 0; a < whole.size(); ++a) {
    const Dim low = apply_map(source[a], Index(part.size())), high = apply_map(source[a], last);
    node.require_nonnegative(low, low - whole[a], whole[a], kOutside);
    node.require_nonnegative(whole[a] - 1 - high, high, whole[a], kOutside);
  }
  return source;
}

template <Placing kPlacing>
Exprs read_part_op(Node& node) {
  const Expr x = node.tensor("self");
  return {view(x, node.shape(), checked_place(node, kPlacing, x.shape(), node.shape()))};
}

Expr with_part(const Node& node, Placing placing, Expr whole, Expr part) {
  const IndexMap target = checked_place(node, placing, whole.shape(), part.shape());
  if (element_count(part.shape()) == 0) return whole;
  if (part.shape() == whole.shape()) return part;
  return scatter(whole, {target, {}, graph::Scatter::Clamp}, part, {});
}

template <Placing kPlacing>
Exprs write_part_op(Node& node) {
  return {with_part(node, kPlacing, node.converted("self"), node.converted("src"))};
}

// These two are Pads, which fuse into what reads them.
Exprs slice_backward_op(Node& node) {
  const Expr x = node.tensor("grad_output");
  const Index low =
      apply_map(checked_place(node, place_slice, node.shape(), x.shape()), Index(x.rank()));
  return {
      pad(x, 0, node.shape(), low,
          replaced(Index(x.rank(), 1), node.dim("dim", x.rank()), slice_bound(node, "step", 1)))};
}

Exprs select_backward_op(Node& node) {
  const Expr x = node.tensor("grad_output");
  const Index low =
      apply_map(checked_place(node, place_layer, node.shape(), x.shape()), Index(x.rank()));
  return {pad(insert_axis(x, node.dim("dim", x.rank() + 1)), 0, node.shape(), low)};
}

Exprs diagonal_backward_op(Node& node) {
  const Expr zeros = full(node.builder, node.shape(), 0, node.element());
  return {with_part(node, place_diagonal, zeros, node.converted("grad_output"))};
}

Exprs split_op(Node& node) {
  const Expr x = node.tensor("self");
  const int along = node.axis(node.integer("dim", 0), x.rank());
  Exprs pieces;
  Dim start = 0;
  for (size_t i = 0; i < node.syntax.outputs.size(); ++i) {
    require_part_rank(node, x.shape(), node.shape(i), 0);
    const Dim count = node.shape(i)[along];
    pieces.push_back(slice(x, along, start, count));
    start = start + count;
  }
  node.require_equal(start, x.size(along),
                     "cuts pieces of {0} elements in all from an axis of {1}");
  return pieces;
}

Exprs unbind_op(Node& node) {
  const Expr x = node.tensor("self");
  const int along = node.axis(node.integer("dim", 0), x.rank());
  node.require_equal(node.syntax.outputs.size(), x.size(along), "makes {0} layers of {1}");
  Exprs layers;
  for (size_t i = 0; i < node.syntax.outputs.size(); ++i)
    layers.push_back(index_along(x, along, i));
  return layers;
}

// A tensor's axes from the outermost in PyTorch's memory, which it has to fill without gaps.
Axes dense_order(const Node& node, const Declared& x) {
  node.require(x.strides.size() == x.shape.size(), "depends on where its operand lies in memory");
  Axes order, left = axis_range(0, rank_of(x.shape));
  for (Dim stride = 1; !left.empty(); stride = stride * x.shape[order.front()]) {
    const auto next = std::ranges::find_if(left, [&](int a) {
      return x.shape[a] == 1 || node.facts().proves_equal(x.strides[a], stride);
    });
    node.require(next != left.end(), "reads the memory of a tensor that has gaps or overlaps");
    order.insert(order.begin(), *next);
    left.erase(next);
  }
  return order;
}

// Only the operand's own elements are known here, and not the rest of its storage.
IndexMap place_strided(const Node& node, const Shape& whole, const Shape& part) {
  const Declared x = node.declared("self");
  const Axes order = dense_order(node, x);
  const Dims strides = node.sizes("stride");
  node.require(strides.size() == part.size(), "has {} strides for {} axes", strides.size(),
               part.size());
  Dim position = node.size("storage_offset", x.offset) - x.offset, last = position;
  bool is_within = node.facts().proves_nonnegative(position);
  for (size_t a = 0; a < part.size(); ++a) {
    is_within = is_within && node.facts().proves_nonnegative(strides[a]);
    position = position + strides[a] * axis(a);
    last = last + strides[a] * (part[a] - 1);
  }
  node.require(is_within && node.facts().proves_at_most(last + 1, element_count(whole)),
               "may reach memory outside its operand");
  IndexMap source(whole.size());
  place(source, order, delinearize(position, pick(whole, order)));
  return source;
}

Exprs as_strided_op(Node& node) {
  const Expr x = node.tensor("self");
  if (element_count(node.shape()) == 0) return {full(node.builder, node.shape(), 0, x.element())};
  return {view(x, node.shape(), place_strided(node, x.shape(), node.shape()))};
}

// Positions are given as data, since strides may well bring two of them together.
Exprs as_strided_scatter_op(Node& node) {
  const Expr x = node.converted("self"), part = node.converted("src");
  if (element_count(part.shape()) == 0) return {x};
  const Dim position = linearize(place_strided(node, x.shape(), part.shape()), x.shape());
  const graph::Scatter how = {{0}, {{0, element_count(x.shape()) - 1}}, graph::Scatter::Clamp};
  return {reshape(scatter(ravel(x), how, part, {iota(node.builder, part.shape(), position)}),
                  x.shape())};
}

constexpr auto kSliceOps = std::to_array<OpDefinition>({
    {"slice.Tensor", read_part_op<place_slice>, Views},
    {"slice_copy.Tensor", read_part_op<place_slice>, ByParts},
    {"slice_scatter", write_part_op<place_slice>, ByParts},
    {"slice_backward", slice_backward_op, ByParts},
    {"select.int", read_part_op<place_layer>, Views},
    {"select_copy.int", read_part_op<place_layer>, ByParts},
    {"select_scatter", write_part_op<place_layer>, ByParts},
    {"select_backward", select_backward_op, ByParts},
    {"diagonal", read_part_op<place_diagonal>, Views},
    {"diagonal_copy", read_part_op<place_diagonal>, ByParts},
    {"diagonal_scatter", write_part_op<place_diagonal>, ByParts},
    {"diagonal_backward", diagonal_backward_op, ByParts},
    {"unfold", read_part_op<place_windows>, Views},
    {"unfold_copy", read_part_op<place_windows>, ByParts},
    {"split.Tensor split_with_sizes", split_op, Views},
    {"unsafe_split.Tensor unsafe_split_with_sizes split_with_sizes_copy", split_op, ByParts},
    {"unbind.int", unbind_op, Views},
    {"unbind_copy.int", unbind_op, ByParts},
    {"as_strided", as_strided_op, Views},
    {"as_strided_copy", as_strided_op, ByParts},
    {"as_strided_scatter", as_strided_scatter_op, ByParts},
});

}  // namespace

OpFamily slice_ops() { return kSliceOps; }

}  // namespace tenon::aten
