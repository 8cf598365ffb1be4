// Functions of real numbers that are a few scalar ops each.
#pragma once

#include "import/common/expr.h"

namespace tenon::importing {

// Of any float or integer type.
Expr sign(Expr x);
Expr power(Expr base, Expr exponent);
// As Python's // and %: the quotient is rounded down, so the remainder has the divisor's sign.
Expr floored_quotient(Expr a, Expr b);
Expr floored_remainder(Expr a, Expr b);

Expr multiply_high(Expr a, Expr b);  // the upper half of the product of two integers
Expr next_after(Expr from, Expr toward);
Expr total_order_key(Expr x);  // an integer that orders as IEEE's totalOrder does

// Of f32 and f64.
Expr trunc(Expr x);
Expr round_away(Expr x);  // to the nearest whole number, and halves away from 0
Expr hypot(Expr a, Expr b);
Expr sinh(Expr x);
Expr cosh(Expr x);
Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);
Expr asinh(Expr x);
Expr acosh(Expr x);
Expr atanh(Expr x);
Expr log_add_exp(Expr a, Expr b);
Expr softplus(Expr x);
Expr gelu(Expr x);
Expr approximate_gelu(Expr x);  // by tanh
Expr gelu_slope(Expr x);
Expr approximate_gelu_slope(Expr x);

}  // namespace tenon::importing
