// The math functions as branch-free vector arithmetic. docs/numerics.md has their errors, and
// scripts/fit_polynomials.py makes the coefficients that are not a Taylor series.
#pragma once

#include <string>
#include <vector>

#include "lower/math/expr.h"

namespace tenon::lower::math {

// Of f32 and f64.
Expr exp(Expr x);
Expr expm1(Expr x);
Expr logistic(Expr x);
Expr tanh(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
Expr sin(Expr x);
Expr cos(Expr x);
Expr round_away(Expr x);

// Of f32.
Expr erf(Expr x);
Expr cbrt(Expr x);
Expr power(Expr x, Expr y);
Expr remainder(Expr x, Expr y);
Expr tan(Expr x);
Expr atan2(Expr y, Expr x);

// The C library's f64 function of this name, rounded to the operands' type.
Expr call_library(const std::string& name, const std::vector<Expr>& operands);

// `usual`, but for the lanes that are `rare`: those come from the C library, on a branch.
Expr call_library_where(Expr rare, const std::string& name, const std::vector<Expr>& operands,
                        Expr usual);

}  // namespace tenon::lower::math
