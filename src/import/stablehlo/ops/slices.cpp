// Ops that take, replace or surround a box of elements.

#include "import/common/indexing.h"
#include "import/stablehlo/op.h"
#include "import/stablehlo/ops/conversions.h"

namespace tenon::stablehlo {
namespace {

Dim slice_size(const Op& op, int i, const Dim& extent, const Dim& stride) {
  op.require_at_most(0, extent, "ends before it starts in dimension {}", i);
  op.require_at_most(1, stride, "has the stride $1 in dimension {}; expected at least 1", i);
  return ceil_div(extent, stride);
}

void require_within(const Op& op, int i, const Dim& start, const Dim& limit) {
  const Array& x = op.operands[0];
  op.require_at_most(0, start, "starts at $1 in dimension {}; expected at least 0", i);
  op.require_at_most(limit, x.shape[i], "ends at $0 in dimension {} of {}, which has size $1", i,
                     x);
}

Arrays slice_op(Op& op) {
  const Array& x = op.operands[0];
  const Dims starts = op.attributes.dims("start_indices", x.rank());
  const Dims limits = op.attributes.dims("limit_indices", x.rank());
  const Dims strides = op.attributes.dims("strides", x.rank());
  Shape shape;
  IndexMap source;
  for (int i = 0; i < x.rank(); ++i) {
    require_within(op, i, starts[i], limits[i]);
    source.push_back(starts[i] + strides[i] * axis(i));
    shape.push_back(slice_size(op, i, limits[i] - starts[i], strides[i]));
  }
  return {x.map(view, shape, source)};
}

// Only the distance from start to limit has to be a size. A start may be data, and is clamped.
Arrays real_dynamic_slice(Op& op) {
  const Array& x = op.operands[0];
  const Dims starts = op.elements(1, {x.rank()});
  const Dims limits = op.elements(2, {x.rank()});
  const Dims strides = op.sizes(3, {x.rank()});
  Shape shape;
  graph::Gather how;
  Exprs moves;
  for (int i = 0; i < x.rank(); ++i) {
    const Dim extent = op.size(limits[i] - starts[i]);
    shape.push_back(slice_size(op, i, extent, strides[i]));
    const bool is_fixed =
        starts[i].is_constant() ||
        (!depends_on_data(starts[i]) && op.facts().proves_nonnegative(starts[i]) &&
         op.facts().proves_at_most(limits[i], x.shape[i]));
    const Dim offset = is_fixed ? op.size(starts[i]) : 0;
    require_within(op, i, offset, offset + extent);
    how.source.push_back(offset + strides[i] * axis(i));
    if (is_fixed) continue;
    how.starts.push_back({i, x.shape[i] - extent});
    moves.push_back(index_along(op.operands[1].expr(), 0, i));
  }
  if (moves.empty()) return {x.map(view, shape, how.source)};
  return {x.map([&](Expr part) { return gather(part, how, moves, shape); })};
}

// The operands from `first` on, which place a box of this shape in operand 0.
Values box_starts(const Op& op, size_t first, const Shape& box) {
  const Array& x = op.operands[0];
  op.require(op.operands.size() - first == x.shape.size(),
             "has {} start indices for {}; expected one for each dimension",
             op.operands.size() - first, x);
  for (int i = 0; i < x.rank(); ++i) {
    op.require_element(op.scalar_operand(first + i).element, kInteger);
    op.require_same_element(op.operands[first], op.operands[first + i]);
    op.require_at_most(0, box[i], "has the negative size $1");
    op.require_at_most(box[i], x.shape[i], "spans $0 elements of dimension {} of {}, which has $1",
                       i, x);
  }
  return all_values(op.operands_from(first));
}

Arrays dynamic_slice(Op& op) {
  op.require(!op.operands.empty(), "has no operands");
  const Array& x = op.operands[0];
  const Shape shape = op.attributes.dims("slice_sizes", x.rank());
  const Values starts = box_starts(op, 1, shape);
  return {x.map(
      [&](Expr part) { return part.with(op.builder.dynamic_slice(part.value(), starts, shape)); })};
}

Arrays dynamic_update_slice(Op& op) {
  op.require(op.operands.size() >= 2, "has no update");
  const Array& x = op.operands[0];
  op.require(op.operands[1].element.is_like(x.element), "writes {} into {}", op.operands[1], x);
  op.require_rank(op.operands[1], x.rank(), "its update");
  const Array update = convert(op, op.operands[1], x.element);
  const Values starts = box_starts(op, 2, update.shape);
  return {x.zip(update, [&](Expr part, Expr box) {
    return part.with(op.builder.dynamic_update_slice(part.value(), box.value(), starts));
  })};
}

Arrays pad_by(Op& op, const Dims& low, const Dims& high, const Dims& interior) {
  const Array& x = op.operands[0];
  const Array& fill = op.scalar_operand(1);
  op.require(fill.element.is_like(x.element), "pads {} with {}", x, fill);
  Index step;
  Shape shape;
  for (int i = 0; i < x.rank(); ++i) {
    op.require_at_most(0, interior[i], "has the interior padding $1; expected at least 0");
    const Dim gaps = op.facts().simplify(max(x.shape[i] - 1, 0));
    shape.push_back(low[i] + x.shape[i] + gaps * interior[i] + high[i]);
    op.require_at_most(0, shape[i], "leaves $1 elements in dimension {}", i);
    step.push_back(interior[i] + 1);
  }
  return {pad(x, convert(op, fill, x.element), shape, low, step)};
}

Arrays static_pad(Op& op) {
  const int rank = op.operands[0].rank();
  const Dims low = op.attributes.dims("edge_padding_low", rank);
  const Dims high = op.attributes.dims("edge_padding_high", rank);
  return pad_by(op, low, high, op.attributes.dims("interior_padding", rank));
}

Arrays dynamic_pad(Op& op) {
  const Shape list = {op.operands[0].rank()};
  const Dims low = op.sizes(2, list);
  const Dims high = op.sizes(3, list);
  return pad_by(op, low, high, op.sizes(4, list));
}

// Elements that a larger size adds are zero.
Arrays set_dimension_size(Op& op) {
  const Array& x = op.operands[0];
  const int along = op.attributes.axis("dimension", x.rank());
  Shape shape = x.shape;
  shape[along] = op.sizes(1, {})[0];
  op.require_at_most(0, shape[along], "takes the negative size $1");
  if (op.facts().proves_at_most(shape[along], x.shape[along])) return {x.map(crop, shape)};
  return {pad(x, zeros(op.builder, x.element, {}), shape)};
}

constexpr OpDefinition kSliceOps[] = {
    {"stablehlo.slice", slice_op, 1},
    {"stablehlo.real_dynamic_slice", real_dynamic_slice, 4, kReadsSizes},
    {"stablehlo.dynamic_slice", dynamic_slice, kVariadic},
    {"stablehlo.dynamic_update_slice", dynamic_update_slice, kVariadic},
    {"stablehlo.pad", static_pad, 2},
    {"stablehlo.dynamic_pad", dynamic_pad, 5, kReadsSizes},
    {"stablehlo.set_dimension_size", set_dimension_size, 2, kReadsSizes},
};

}  // namespace

OpFamily slice_ops() { return kSliceOps; }

}  // namespace tenon::stablehlo
