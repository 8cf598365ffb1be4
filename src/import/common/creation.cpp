#include "import/common/creation.h"

#include <algorithm>

namespace tenon::importing {

Expr full(Builder& builder, const Shape& shape, double value, ElementType element) {
  return {builder, builder.splat(Scalar::from_double(element, value), shape)};
}

Expr weight_named(Builder& builder, graph::Module& module, const std::string& name,
                  const graph::Type& type) {
  auto known = std::ranges::find(module.weights, name, &graph::WeightInfo::name);
  if (known == module.weights.end()) known = module.weights.insert(known, {name, type});
  if (known->type != type) fail({}, "two tensors of different types name the weight '{}'", name);
  const auto id = static_cast<graph::WeightId>(known - module.weights.begin());
  return {builder, builder.append_one(graph::Weight{id}, {}, type)};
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
