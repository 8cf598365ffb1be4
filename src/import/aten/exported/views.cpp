// Other spellings of views and conversions, and ops that only arrange elements.
#include <array>

#include "import/aten/exported/table.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs as_view_op(Node& node) { return translate_as(node, "view"); }
Exprs as_expand_op(Node& node) { return translate_as(node, "expand"); }
Exprs as_split_op(Node& node) { return translate_as(node, "split.Tensor"); }
Exprs convert_op(Node& node) { return translate_as(node, "_to_copy"); }

// A slice reads its length off its result, and asks of its end only whether there is one.
Exprs narrow_op(Node& node) {
  return translate_as(node, "slice.Tensor", {{"end", integer_argument(0)}});
}

Exprs swap_axes_op(Node& node) {
  return translate_as(node, "transpose.int",
                      {{"dim0", node.argument(node.name_of_input(1))},
                       {"dim1", node.argument(node.name_of_input(2))}});
}

Exprs transpose_matrices_op(Node& node) {
  return translate_as(node, "transpose.int",
                      {{"dim0", integer_argument(-2)}, {"dim1", integer_argument(-1)}});
}

Exprs reverse_axes_op(Node& node) {
  const Expr x = node.tensor("self");
  const Axes axes = axis_range(0, x.rank());
  return {transpose(x, {axes.rbegin(), axes.rend()})};
}

Exprs move_axes_op(Node& node) {
  const Expr x = node.tensor("self");
  if (x.rank() == 0) return {x};
  const Axes from = node.axes(node.integers("source"), x.rank());
  const Axes to = node.axes(node.integers("destination"), x.rank());
  node.require(from.size() == to.size(), "moves {} axes to {} places", from.size(), to.size());
  const Axes sources = join(from, other_axes(x.rank(), from));
  Axes order(x.rank());
  for (size_t i = 0; const int place : join(to, other_axes(x.rank(), to)))
    order[place] = sources[i++];
  return {transpose(x, order)};
}

template <bool kIsReal>
Exprs complex_part_op(Node& node) {
  return {kIsReal ? node.complex("self").re : node.complex("self").im};
}

Exprs conjugate_view_op(Node& node) {
  return node.is_complex("self") ? conjugate(node.complex("self")).parts()
                                 : Exprs{node.tensor("self")};
}

Exprs broadcast_tensors_op(Node& node) { return node.broadcast(node.tensors("tensors")); }

Exprs meshgrid_op(Node& node) {
  Exprs grids = node.tensors("tensors");
  const bool swaps = node.text("indexing") == "xy" && grids.size() > 1;
  node.require(node.shape().size() == grids.size(), "makes the shape {}", to_string(node.shape()));
  for (int i = 0; i < std::ssize(grids); ++i)
    grids[i] = node.vector_along(ravel(grids[i]), node.shape(), swaps && i < 2 ? 1 - i : i);
  return grids;
}

Exprs tile_op(Node& node) {
  syntax::Argument repeats = node.argument("dims");
  while (repeats.items.size() < node.shape().size())
    repeats.items.insert(repeats.items.begin(), integer_argument(1));
  return translate_as(node, "repeat", {{"repeats", repeats}});
}

Exprs repeat_each_op(Node& node) {
  const Expr x = node.has("dim") ? node.tensor("self") : ravel(node.tensor("self"));
  const int along = node.axis(node.integer("dim", 0), x.rank());
  const Dim times = node.size("repeats");
  node.require_at_most(0, times, "repeats {1} times");
  return {repeat_each(x, along, times, x.size(along) * times)};
}

// hstack, vstack and dstack join along one axis, after giving the pieces enough of them.
template <int kAlong>
Exprs stack_along_op(Node& node) {
  const Shape shape = node.shape();
  const int along = std::min(kAlong, static_cast<int>(shape.size()) - 1);
  node.require(along >= 0 && !node.items("tensors").empty(), "has nothing to join");
  Exprs pieces;
  for (const syntax::Argument& item : node.items("tensors")) {
    const Expr x = node.converted(item);
    const Shape wanted = replaced(shape, along, x.rank() == shape.size() ? x.size(along) : 1);
    node.require_equal(element_count(x.shape()), element_count(wanted),
                       "joins a piece of {0} elements; expected {1}");
    pieces.push_back(reshape(x, wanted));
  }
  return {concatenate(pieces, along)};
}

Expr wrapped_around(const Node& node) {
  Expr x = node.tensor("self");
  const Dims amounts = node.sizes("pad");
  node.require(amounts.size() % 2 == 0 && amounts.size() <= 2 * x.shape().size(),
               "has {} pads for {} axes", amounts.size(), x.rank());
  for (int i = 0, a = x.rank() - 1; i < std::ssize(amounts); i += 2, --a) {
    const Dim &low = amounts[i], &high = amounts[i + 1], size = x.size(a);
    node.require_at_most(0, min(low, high), "crops by {1} as it wraps around");
    node.require_at_most(max(low, high), size, "wraps {0} elements around an axis of {1}");
    x = concatenate({slice(x, a, size - low, low), x, slice(x, a, 0, high)}, a);
  }
  return x;
}

Exprs pad_op(Node& node) {
  const std::string_view mode = node.text("mode", "constant");
  if (mode == "constant") return translate_as(node, "constant_pad_nd");
  if (mode == "circular") return {wrapped_around(node)};
  return translate_as(node, mode == "reflect" ? "reflection_pad1d" : "replication_pad1d",
                      {{"padding", node.argument("pad")}});
}

constexpr auto kViewOps = std::to_array<OpDefinition>({
    {"view_as unflatten.int atleast_1d atleast_2d atleast_3d requires_grad positive data",
     as_view_op, Views},
    {"reshape reshape_as _reshape_alias flatten.using_ints ravel contiguous resolve_conj "
     "resolve_neg",
     as_view_op, ByParts | MayAlias},
    {"to.dtype to.dtype_layout to.device to.other type_as", convert_op, WithComplex | MayAlias},
    {"expand_as broadcast_to", as_expand_op, Views},
    {"chunk unsafe_chunk split.sizes tensor_split.sections tensor_split.indices", as_split_op,
     Views},
    {"narrow", narrow_op, Views},
    {"swapaxes swapdims", swap_axes_op, Views},
    {"mT", transpose_matrices_op, Views},
    {"numpy_T", reverse_axes_op, Views},
    {"movedim.int movedim.intlist moveaxis.int moveaxis.intlist", move_axes_op, Views},
    {"real", complex_part_op<true>, Aliases},
    {"imag", complex_part_op<false>, Aliases},
    {"conj", conjugate_view_op, WithComplex | Aliases},
    {"broadcast_tensors", broadcast_tensors_op, OpDefinition::AliasesItems},
    {"meshgrid meshgrid.indexing", meshgrid_op, OpDefinition::AliasesItems},
    {"tile", tile_op, ByParts},
    {"repeat_interleave.self_int", repeat_each_op, ByParts},
    {"vstack row_stack", stack_along_op<0>, ByParts},
    {"hstack column_stack", stack_along_op<1>, ByParts},
    {"dstack", stack_along_op<2>, ByParts},
    {"pad", pad_op, ByParts},
});

}  // namespace

OpFamily view_ops() { return kViewOps; }

}  // namespace tenon::aten
