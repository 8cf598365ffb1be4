// Contractions, for every element type.
#pragma once

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

// Extends a product of real tensors, which gives the type that it is asked for, to any arrays.
Array multiply_arrays(const Op& op, const Array& lhs, const Array& rhs, const Element& result,
                      const std::function<Expr(Expr, Expr, ElementType)>& times);
// The axes are valid, and paired ones have equal sizes.
Array contract(const Op& op, const Array& lhs, const Array& rhs, const graph::Dot& axes,
               const Element& result);

// Tenon always works at the highest precision, so the request only has to be well formed.
void check_precision(const Op& op);

}  // namespace tenon::stablehlo
