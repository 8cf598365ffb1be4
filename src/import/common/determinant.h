#pragma once

#include "import/common/expr.h"

namespace tenon::importing {

// Of each square matrix on the last two axes, by elimination with partial pivoting.
Expr determinant(Expr x);

}  // namespace tenon::importing
