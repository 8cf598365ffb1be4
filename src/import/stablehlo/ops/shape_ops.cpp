#include "import/stablehlo/ops/shape_ops.h"

#include <algorithm>

#include "import/stablehlo/constraints/quantization.h"
#include "import/stablehlo/constraints/signature.h"
#include "import/stablehlo/ops/conversions.h"

namespace tenon::stablehlo {
namespace {

Arrays constant_op(Op& op) {
  const mlir::Attribute& value = op.attributes.get("value", mlir::Attribute::Elements);
  Array x = constant(op.builder, value);
  // A quantized constant states its stored integers.
  const Element declared = op.result_element();
  if (declared.quantization && declared.type == x.element.type) x.element = declared;
  op.static_result_shape();
  return {x};
}

Arrays make_iota(Op& op, const Shape& shape) {
  const int along = op.attributes.axis("iota_dimension", static_cast<int>(shape.size()));
  const Element element = op.result_element();
  op.require_element(element, kNumber);
  const ElementType counter = element.is(kInteger) ? element.type : position_type(shape[along]);
  return {convert(op, make_array({iota(op.builder, shape, axis(along), counter)}), element)};
}

Arrays iota_op(Op& op) { return make_iota(op, op.static_result_shape()); }
Arrays dynamic_iota(Op& op) { return make_iota(op, op.result_shape_from(0)); }

// The declared shape of a result, in which one dimension may be `?` if it has a bound.
Shape bounded_result_shape(const Op& op, const std::function<Dim(int)>& bounded_size) {
  const mlir::Type& type = op.result_type();
  const auto found = std::ranges::find(type.shape, mlir::kDynamic);
  const auto at = static_cast<int>(found - type.shape.begin());
  if (std::ranges::count(type.shape, mlir::kDynamic) != 1 || !bound(type, at)) {
    return op.static_result_shape();
  }
  Shape shape(type.shape.begin(), type.shape.end());
  shape[at] = bounded_size(at);
  return shape;
}

Axes broadcast_axes(const Op& op) {
  Axes axes = op.attributes.axes("broadcast_dimensions", op.result_rank());
  op.require(axes.size() == op.operands[0].shape.size(),
             "has {} broadcast dimensions for {}; expected one for each of its dimensions",
             axes.size(), op.operands[0]);
  require_same_scales(op, [&](int from, int to) { return axes[from] == to; });
  return axes;
}

Arrays broadcast_in_dim(Op& op) {
  const Array& x = op.operands[0];
  const Axes axes = broadcast_axes(op);
  const Shape shape = bounded_result_shape(op, [&](int at) {
    const auto source = std::ranges::find(axes, at);
    op.require(source != axes.end(), "gives a dimension of unknown size, {}", at);
    return x.shape[source - axes.begin()];
  });
  return {broadcast_checked(op, x, shape, axes)};
}

Arrays dynamic_broadcast_in_dim(Op& op) {
  const Array& x = op.operands[0];
  const Axes axes = broadcast_axes(op);
  const Shape shape = op.result_shape_from(1);
  const auto hint = [&](std::string_view name) {
    return op.attributes.has(name) ? op.attributes.axes(name, x.rank()) : Axes();
  };
  const Axes kept = hint("known_nonexpanding_dimensions");
  op.require_disjoint(hint("known_expanding_dimensions"), kept, "hints");
  for (const int i : kept) {
    op.require_equal(x.shape[i], shape[axes[i]], "expands $0 to $1, against its hint");
  }
  return {broadcast_checked(op, x, shape, axes)};
}

Arrays broadcast_leading(Op& op) {
  const Array& x = op.operands[0];
  const std::vector<int64_t> sizes = op.attributes.integers("broadcast_sizes");
  for (const int64_t size : sizes) op.require(size >= 0, "has the negative size {}", size);
  return {x.map(broadcast_to, join(Shape(sizes.begin(), sizes.end()), x.shape))};
}

Arrays reshape_to(Op& op, const Shape& shape) {
  const Array& x = op.operands[0];
  op.require_equal(element_count(x.shape), element_count(shape),
                   "turns the $0 elements of {} into the $1 of {}", x, op.result_type());
  require_same_scales(op, [&](int from, int to) {
    const Dim before = element_count(pick(x.shape, axis_range(0, from)));
    const Dim shift = before - element_count(pick(shape, axis_range(0, to)));
    return x.shape[from] == shape[to] && (shift == 0 || !shift.is_constant());
  });
  return {x.map(reshape, shape)};
}

Arrays static_reshape(Op& op) {
  return reshape_to(op, bounded_result_shape(op, [&](int at) {
                      const std::vector<int64_t>& sizes = op.result_type().shape;
                      const Dim others = element_count(
                          pick({sizes.begin(), sizes.end()}, other_axes(sizes.size(), {at})));
                      return floor_div(element_count(op.operands[0].shape), max(others, 1));
                    }));
}

Arrays dynamic_reshape(Op& op) { return reshape_to(op, op.result_shape_from(1)); }

Arrays transpose_op(Op& op) {
  const Array& x = op.operands[0];
  const Axes permutation = op.attributes.axes("permutation", x.rank());
  op.require(permutation.size() == x.shape.size(), "permutes {} dimensions of {}; expected all",
             permutation.size(), x);
  require_same_scales(op,
                      [&](int from, int to) { return to < x.rank() && permutation[to] == from; });
  return {x.map(transpose, permutation)};
}

Arrays reverse(Op& op) {
  const Array& x = op.operands[0];
  return {x.map(flip, op.attributes.axes("dimensions", x.rank()))};
}

Arrays concatenate_op(Op& op) {
  op.require(!op.operands.empty(), "has no operands");
  const Array& first = op.operands[0];
  const int along = op.attributes.axis("dimension", first.rank());
  const Element element = first.element.quantization ? op.result_element() : first.element;
  Arrays pieces;
  for (const Array& x : op.operands) {
    op.require(x.element.is_like(element) && x.rank() == first.rank(),
               "joins {} and {}; expected one rank and element type", first, x);
    Shape shape = first.shape;
    shape[along] = x.shape[along];
    pieces.push_back(convert(op, op.conform(x, shape, "an operand"), element));
  }
  Exprs parts;
  for (int i = 0; i < element.part_count(); ++i) {
    Exprs row;
    for (const Array& piece : pieces) row.push_back(piece.parts[i]);
    parts.push_back(concatenate(row, along));
  }
  return {{element, parts[0].shape(), parts}};
}

Arrays get_dimension_size(Op& op) {
  const Array& x = op.operands[0];
  const Dim& size = x.shape[op.attributes.axis("dimension", x.rank())];
  return op.result(iota(op.builder, {}, size, kI32));
}

constexpr OpDefinition kShapeOps[] = {
    {"stablehlo.constant", constant_op, 0, kPerAxis},
    {"arith.constant", constant_op, 0},
    {"chlo.constant", constant_op, 0},
    {"sdy.constant", constant_op, 0},
    {"stablehlo.iota", iota_op, 0, kDequantizes},
    {"stablehlo.dynamic_iota", dynamic_iota, 1, kDequantizes | kReadsSizes},
    {"stablehlo.broadcast", broadcast_leading, 1},
    {"stablehlo.broadcast_in_dim", broadcast_in_dim, 1, kPerAxis},
    {"stablehlo.dynamic_broadcast_in_dim", dynamic_broadcast_in_dim, 2, kReadsSizes | kPerAxis},
    {"stablehlo.reshape", static_reshape, 1, kPerAxis},
    {"stablehlo.dynamic_reshape", dynamic_reshape, 2, kReadsSizes | kPerAxis},
    {"stablehlo.transpose", transpose_op, 1, kPerAxis},
    {"stablehlo.reverse", reverse, 1},
    {"stablehlo.concatenate", concatenate_op, kVariadic},
    {"stablehlo.get_dimension_size", get_dimension_size, 1, kPerAxis | kShards},
};

}  // namespace

OpFamily shape_ops() { return kShapeOps; }

Array constant(Builder& builder, const mlir::Attribute& value) {
  const Tensor& elements = *value.elements;
  const Value stored =
      builder.append_one(graph::Constant{value.elements}, {},
                         {elements.element(), {elements.shape().begin(), elements.shape().end()}});
  const Element element(*value.type);
  if (!value.is_splat) return deinterleave({builder, stored}, element);
  const Values parts = element.is(kComplex)
                           ? Values{builder.splat(elements.at(0)), builder.splat(elements.at(1))}
                           : Values{stored};
  const Array scalar = {element, {}, exprs_of(builder, parts)};
  return scalar.map(broadcast_to, {value.type->shape.begin(), value.type->shape.end()});
}

Array broadcast_checked(const Op& op, const Array& x, const Shape& shape, const Axes& axes) {
  IndexMap source;
  for (int i = 0; i < x.rank(); ++i) {
    const Dim& from = x.shape[i];
    const Dim& to = shape[axes[i]];
    if (from == 1) {
      source.push_back(to == 1 ? Dim(axis(axes[i])) : 0);
    } else if (op.facts().proves_at_most(2, from) || op.facts().proves_equal(from, to) ||
               from.is_constant()) {
      op.require_equal(
          from, to, "broadcasts dimension {} of {} from $0 to $1; expected it to be 1 or $1", i, x);
      source.emplace_back(axis(axes[i]));
    } else {
      op.require_either_equal(
          from, to, 1, "broadcasts dimension {} of {} from $0 to $1; expected it to be 1 or $1", i,
          x);
      source.push_back(min(axis(axes[i]), from - 1));
    }
  }
  return x.map(view, shape, source);
}

}  // namespace tenon::stablehlo
