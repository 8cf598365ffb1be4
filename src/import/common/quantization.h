// Integers that stand for real numbers, as real = (integer - zero) * scale, and their packing.
#pragma once

#include "import/common/expr.h"

namespace tenon::importing {

// The two differ at a tie, if the zero point is odd.
enum class ZeroPoint : uint8_t { BeforeRounding, AfterRounding };

// `steps` is a real number divided by its scale. Ties go to even, and the result saturates.
Expr quantize(Expr steps, Expr zero, ElementType element, ZeroPoint added);
// Subtracts in the type of the zero point, and multiplies in that of the scale.
Expr dequantize(Expr x, Expr zero, Expr scale);

// The first `count` of the narrow elements that the words along the last axis hold, lowest bits
// first.
Expr unpack(Expr words, ElementType element, const Dim& count);
// The reverse, of one word: the last axis, whose elements fill it, goes.
Expr pack(Expr x, ElementType word);

}  // namespace tenon::importing
