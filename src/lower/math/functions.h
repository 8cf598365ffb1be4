// The math functions of f32 and f64, as vector arithmetic. docs/numerics.md has their errors, and
// scripts/fit_polynomials.py makes their coefficients.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "lower/math/double_word.h"

namespace tenon::lower::math {

Expr exp(Expr x);
Expr expm1(Expr x);
Expr logistic(Expr x);
Expr tanh(Expr x);
Expr erf(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
Expr cbrt(Expr x);
Expr power(Expr x, Expr y, std::optional<double> constant_y = {});
Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);
Expr atan2(Expr y, Expr x);
Expr remainder(Expr x, Expr y);
Expr round_away(Expr x);

// The rest are parts that several of those share.

// The first is short, so that its product with an exponent is exact.
struct Ln2 {
  double high, low;
};
constexpr Ln2 split_ln2(ElementType type) {
  return type == kF32 ? Ln2{0x1.62e4p-1, 1.4286068203094173e-6}
                      : Ln2{0x1.62e42feep-1, 1.9082149292705877e-10};
}

// A sum with this number has no bits left for a fraction, and ends in those of the nearest integer.
inline double integer_rounder(ElementType type) {
  return std::ldexp(1.5, type.format().mantissa_bits);
}

// x as 2^exponent (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2). Where log(x) is
// infinite or NaN, that is the exponent.
struct Normalized {
  Expr exponent, fraction;
};
Normalized normalize(Expr x);

// Of f64. The logarithm has 66 bits, and the exponential hardly more error than its rounding.
DoubleWord precise_log(Expr x);
Expr precise_exp(const DoubleWord& x);

// `usual`, but for the lanes that are `rare`: those come from the C library's f64 function.
Expr call_library_where(Expr rare, const std::string& name, const std::vector<Expr>& operands,
                        Expr usual);

}  // namespace tenon::lower::math
