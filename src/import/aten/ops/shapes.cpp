// Ops that put the same elements in other places.
#include <algorithm>
#include <array>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"
#include "import/common/indexing.h"
#include "import/common/quantization.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs same_op(Node& node) { return {node.tensor("self")}; }

Exprs reshape_op(Node& node) {
  const Expr x = node.tensor("self");
  node.require_equal(element_count(x.shape()), element_count(node.shape()),
                     "cannot reshape {0} elements into {1}");
  return {reshape(x, node.shape())};
}

// Reads the same bytes as another type. If that has another width, the last axis changes its size.
Exprs reinterpret_op(Node& node) {
  const auto as_bytes = [](ElementType type) { return type.is_bool() ? kU8 : type; };
  const ElementType wanted = as_bytes(node.element());
  Expr x = node.tensor("self");
  x = x.to(as_bytes(x.element()));
  const Shape shape = node.shape();
  const int from = x.element().bits, to = wanted.bits;
  node.require(x.rank() == shape.size() && (from == to || x.rank() > 0), "cannot view {} as {}",
               type_name(x), to_string(shape));
  node.require_equal(element_count(x.shape()) * from, element_count(shape) * to,
                     "views {0} bits as {1}");
  if (from == to) return {x.bitcast(wanted)};
  if (from > to) return {unpack(x, wanted, x.size(x.rank() - 1) * (from / to))};
  return {pack(reshape(x, join(shape, {to / from})), wanted)};
}

Exprs permute_op(Node& node) {
  const Axes order = node.axes(node.integers("dims"), node.tensor("self").rank());
  return {transpose(node.tensor("self", static_cast<int>(order.size())), order)};
}

Exprs transpose_op(Node& node) {
  const Expr x = node.tensor("self");
  if (x.rank() < 2) return {x};
  return {swap_axes(x, node.dim("dim0", x.rank(), 0), node.dim("dim1", x.rank(), 1))};
}

Exprs expand_op(Node& node) { return {node.broadcast(node.tensor("self"), node.shape())}; }

Exprs flip_op(Node& node) {
  const Expr x = node.tensor("self");
  return {x.rank() == 0 ? x : flip(x, node.axes(node.integers("dims"), x.rank()))};
}

Exprs repeat_op(Node& node) {
  const Expr x = node.tensor("self");
  const Shape shape = node.shape();
  const int added = static_cast<int>(shape.size()) - x.rank();
  node.require(added >= 0, "cannot repeat {} into {}", type_name(x), to_string(shape));
  const Dims times = node.sizes("repeats");
  node.require(times.size() == shape.size(), "has {} repeats for {} axes", times.size(),
               shape.size());
  IndexMap source;
  for (int a = 0; a < x.rank(); ++a) {
    const int along = added + a;
    node.require_equal(shape[along], x.size(a) * times[along], "gives {0} elements; expected {1}");
    source.push_back(times[along] == 1 ? Dim(axis(along)) : mod(axis(along), x.size(a)));
  }
  return {view(x, shape, source)};
}

// As two slices, which are read in vectors where a remainder in the index would not be.
Expr rolled(const Node& node, Expr x, int along, const Dim& shift) {
  const Dim size = x.size(along);
  const Dim moved = node.facts().simplify(mod(shift, size));
  if (moved == 0 || size == 0) return x;
  return concatenate({slice(x, along, size - moved, moved), slice(x, along, 0, size - moved)},
                     along);
}

Exprs roll_op(Node& node) {
  const std::vector<int64_t> dims = node.integers("dims");
  const Dims shifts = node.sizes("shifts");
  node.require(shifts.size() == std::max<size_t>(dims.size(), 1), "has {} shifts for {} axes",
               shifts.size(), dims.size());
  const Expr whole = node.tensor("self");
  Expr x = dims.empty() ? ravel(whole) : with_an_axis(whole);
  for (size_t i = 0; i < shifts.size(); ++i)
    x = rolled(node, x, dims.empty() ? 0 : node.axis(dims[i], x.rank()), shifts[i]);
  return {reshape(x, whole.shape())};
}

Exprs cat_op(Node& node) {
  const Shape shape = node.shape();
  node.require(!shape.empty(), "joins scalars");
  Exprs pieces;
  if (element_count(shape) == 0) return {full(node.builder, shape, 0, node.element())};
  const int along = node.dim("dim", static_cast<int>(shape.size()), 0);
  for (const syntax::Argument& item : node.items("tensors")) {
    const Expr x = node.converted(item);
    if (element_count(x.shape()) == 0) continue;  // an empty vector goes with any rank
    node.require(x.rank() == shape.size(), "joins {} into {}", type_name(x), to_string(shape));
    pieces.push_back(node.conform(x, replaced(shape, along, x.size(along))));
  }
  node.require(!pieces.empty(), "has nothing to join");
  return {concatenate(pieces, along)};
}

Exprs stack_op(Node& node) {
  const Shape shape = node.shape();
  node.require(!shape.empty() && !node.items("tensors").empty(), "has nothing to stack");
  const int along = node.dim("dim", static_cast<int>(shape.size()), 0);
  Exprs layers;
  for (const syntax::Argument& item : node.items("tensors"))
    layers.push_back(node.conform(node.converted(item), erased(shape, along)));
  return {stack(layers, along)};
}

// What is added before and after each axis. PyTorch lists those pairs from the last axis.
struct Margins {
  Margins(const Node& node, Node::Name name, const Shape& inner)
      : low(inner.size()), high(inner.size()), outer(inner) {
    const Dims amounts = node.sizes(name);
    node.require(amounts.size() % 2 == 0 && amounts.size() <= 2 * inner.size(),
                 "has {} pads for {} axes", amounts.size(), inner.size());
    for (size_t i = 0, a = inner.size() - 1; i < amounts.size(); i += 2, --a) {
      low[a] = amounts[i];
      high[a] = amounts[i + 1];
      outer[a] = low[a] + inner[a] + high[a];
    }
  }

  Index low, high;
  Shape outer;
};

Exprs constant_pad_op(Node& node) {
  const Expr x = node.tensor("self");
  const Margins margins(node, "pad", x.shape());
  const Expr fill = node.has("value") ? node.conform(node.converted("value"), {}) : 0;
  return {pad(x, fill, margins.outer, margins.low)};
}

// For each position along an axis of the padded tensor, the one that it is a copy of.
template <bool kReflects>
Dim copied_position(const Node& node, const Margins& margins, int along, const Dim& size) {
  Dim position = axis(along) - margins.low[along];
  if (margins.low[along] == 0 && margins.high[along] == 0) return position;
  node.require_at_most(kReflects ? max(margins.low[along], margins.high[along]) : 0, size - 1,
                       "needs {0} elements beside the one at the edge, and has {1}");
  return kReflects ? reflected(position, size) : max(0, min(position, size - 1));
}

template <bool kReflects>
Exprs copying_pad_op(Node& node) {
  const Expr x = node.tensor("self");
  const Margins margins(node, "padding", x.shape());
  IndexMap source;
  for (int a = 0; a < x.rank(); ++a)
    source.push_back(copied_position<kReflects>(node, margins, a, x.size(a)));
  const Expr padded = view(x, margins.outer, source);
  const int last = x.rank() - 1;
  if (last < 0 || !node.facts().proves_nonnegative(min(margins.low[last], margins.high[last])))
    return {padded};
  // Cut apart from its margins, the interior of a row is read in vectors.
  const Dim low = margins.low[last], size = x.size(last);
  const Expr interior =
      view(x, replaced(margins.outer, last, size), replaced(source, last, axis(last)));
  return {concatenate(
      {slice(padded, last, 0, low), interior, slice(padded, last, low + size, margins.high[last])},
      last)};
}

template <bool kReflects>
Exprs copying_pad_backward_op(Node& node) {
  const Shape inner = node.shape();
  const Margins margins(node, "padding", inner);
  Expr x = widen(node.conform(node.tensor("grad_output"), margins.outer));
  for (int a = 0; a < x.rank(); ++a) {
    const Dim position = copied_position<kReflects>(node, margins, a, inner[a]);
    if (position == axis(a) && x.size(a) == inner[a]) continue;
    const Expr zeros = full(node.builder, replaced(x.shape(), a, inner[a]), 0, x.element());
    x = scatter_along(zeros, a, iota(node.builder, x.shape(), position), x, ScalarOp::Add);
  }
  return {x};
}

constexpr auto kShapeOps = std::to_array<OpDefinition>({
    {"alias detach", same_op, Views},
    {"clone lift_fresh_copy alias_copy", same_op, ByParts},
    {"view _unsafe_view squeeze squeeze.dim squeeze.dims unsqueeze", reshape_op, Views},
    {"view_copy squeeze_copy squeeze_copy.dim squeeze_copy.dims unsqueeze_copy", reshape_op,
     ByParts},
    {"view.dtype", reinterpret_op, Aliases},
    {"permute", permute_op, Views},
    {"permute_copy", permute_op, ByParts},
    {"t transpose.int", transpose_op, Views},
    {"t_copy transpose_copy.int", transpose_op, ByParts},
    {"expand", expand_op, Views},
    {"expand_copy", expand_op, ByParts},
    {"flip", flip_op, ByParts},
    {"repeat", repeat_op, ByParts},
    {"roll", roll_op, ByParts},
    {"cat", cat_op, ByParts},
    {"stack", stack_op, ByParts},
    {"constant_pad_nd", constant_pad_op, ByParts},
    {"reflection_pad1d reflection_pad2d reflection_pad3d", copying_pad_op<true>, ByParts},
    {"replication_pad1d replication_pad2d replication_pad3d", copying_pad_op<false>, ByParts},
    {"reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward",
     copying_pad_backward_op<true>, ByParts},
    {"replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward",
     copying_pad_backward_op<false>, ByParts},
});

}  // namespace

OpFamily shape_ops() { return kShapeOps; }

}  // namespace tenon::aten
