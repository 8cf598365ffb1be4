// Ops that make a tensor from nothing, or rearrange all the elements of others.
#pragma once

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

// `value` is an Elements attribute.
Array constant(Builder& builder, const mlir::Attribute& value);

// As broadcast(), but checks the sizes, and a symbolic one may turn out to be 1 and be repeated.
Array broadcast_checked(const Op& op, const Array& x, const Shape& shape, const Axes& axes);

}  // namespace tenon::stablehlo
