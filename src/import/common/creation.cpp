#include "import/common/creation.h"

namespace tenon::importing {

Expr full(Builder& builder, const Shape& shape, double value, ElementType element) {
  return {builder, builder.splat(Scalar::from_double(element, value), shape)};
}

Expr iota(Builder& builder, const Shape& shape, const Dim& value, ElementType element) {
  if (element.is_integer()) return {builder, builder.iota(element, shape, value)};
  return iota(builder, shape, value, kI32).to(element);
}

Expr number(Expr like, const Dim& size) {
  if (size.is_constant()) return like.like(size.offset());
  return iota(like.builder(), {}, size).to(like.element());
}

ElementType position_type(const Dim& size) {
  return size.is_constant() && size.offset() <= INT32_MAX ? kI32 : kI64;
}

Expr flat_positions(Builder& builder, const Shape& shape, ElementType element) {
  return iota(builder, shape, linearize(identity_map(shape.size()), shape), element);
}

Exprs coordinates(Expr positions, const Shape& shape) {
  Exprs all;
  for (size_t a = shape.size(); a-- > 0; positions = positions / number(positions, shape[a]))
    all.insert(all.begin(), positions % number(positions, shape[a]));
  return all;
}

}  // namespace tenon::importing
