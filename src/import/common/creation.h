// Tensors made from sizes and positions.
#pragma once

#include "import/common/expr.h"

namespace tenon::importing {

Expr full(Builder& builder, const Shape& shape, double value, ElementType element);
// One of the module's weights, which is added if it has none of this name.
Expr weight_named(Builder& builder, graph::Module& module, const std::string& name,
                  const graph::Type& type);

// The value of an index expression at each position.
Expr iota(Builder& builder, const Shape& shape, const Dim& value, ElementType element = kI64);
// A size as a scalar of the type of `like`.
Expr number(Expr like, const Dim& size);

// The narrower of i32 and i64 that is sure to hold the positions below `size`.
ElementType position_type(const Dim& size);
// The row-major position of each element; and from such positions, those along each axis.
Expr flat_positions(Builder& builder, const Shape& shape, ElementType element = kI64);
Exprs coordinates(Expr positions, const Shape& shape);

}  // namespace tenon::importing
