// Special functions: those of the error function, of the gamma function, and of Bessel.
#pragma once

#include "import/common/expr.h"

namespace tenon::importing {

// Of f32 and f64.
Expr erfc(Expr x);
Expr erf_inv(Expr x);
Expr bessel_i1e(Expr x);

// Of any float type. These subtract large terms, so they work in f64.
Expr lgamma(Expr x);
Expr digamma(Expr x);
Expr polygamma(Expr n, Expr x);
Expr zeta(Expr s, Expr q);  // Hurwitz's

}  // namespace tenon::importing
