// Gaussian elimination with partial pivoting, of each square matrix on the last two axes.
#pragma once

#include "import/common/expr.h"

namespace tenon::importing {

Expr determinant(Expr x);
// That of a singular matrix has infinities or NaNs.
Expr inverse(Expr x);

}  // namespace tenon::importing
