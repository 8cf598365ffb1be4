// NumPy's matmul, which ONNX and PyTorch share. Its operands broadcast, so it checks their sizes.
#pragma once

#include "import/common/checked_node.h"
#include "import/common/products.h"

namespace tenon::importing {

Product matrix_product(const CheckedNode& node, Expr a, Expr b);

}  // namespace tenon::importing
