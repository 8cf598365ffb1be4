// Conversions of the floats narrower than f32, as operations on their bits.
#pragma once

#include "lower/math/expr.h"
#include "support/target.h"

namespace tenon::lower::math {

// ScalarOp::Convert between any types, rounding once.
Expr convert(Expr x, ElementType to, const Target& target);

// The same, for what `op` has computed in f32 from operands of the narrow type.
Expr round_result(ScalarOp op, Expr x, ElementType to, const Target& target);

}  // namespace tenon::lower::math
