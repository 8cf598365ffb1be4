// Ops that change the element type.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// Limits a wider float to the finite values of `type`. A NaN stays.
Expr saturate(Expr x, ElementType type);

// A float that is beyond a narrow integer type wraps, as it does in ONNX Runtime.
Expr convert_as_c(Expr x, ElementType type);

}  // namespace tenon::onnx
