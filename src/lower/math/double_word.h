// Numbers kept as the sum of two floats, for steps whose rounding would cost a result its last bit.
#pragma once

#include "lower/math/expr.h"

namespace tenon::lower::math {

// `low` is far smaller than `high`.
struct DoubleWord {
  Expr high, low;

  Expr rounded() const { return high + low; }
};

// x rounded to half of its bits, so that the product of two such numbers is exact.
Expr upper_half(Expr x);

// `large` is zero, or no smaller in magnitude than `small`.
DoubleWord exact_sum(Expr large, Expr small);

// Exact unless it overflows or underflows, with fused multiply-add or without.
DoubleWord exact_product(Expr a, Expr b);

// c - a * b with one rounding, where a * b is within a factor of two of c.
Expr residual(Expr c, Expr a, Expr b);

DoubleWord operator*(const DoubleWord& a, Expr b);
DoubleWord operator*(const DoubleWord& a, const DoubleWord& b);
DoubleWord operator/(const DoubleWord& a, const DoubleWord& b);

}  // namespace tenon::lower::math
