// Powers and logarithms of base 2, which are exact where the result is whole.
#pragma once

#include "import/common/complex_math.h"

namespace tenon::importing {

Expr exp2(Expr x);
Expr log2(Expr x);
Complex exp2(Complex z);
Complex log2(Complex z);

}  // namespace tenon::importing
