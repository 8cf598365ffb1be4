// Ops that change the element type.
#pragma once

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

// Keeps the value, as nearly as the new type can. A real type takes the real part.
Array convert(const Op& op, const Array& x, const Element& to);

}  // namespace tenon::stablehlo
