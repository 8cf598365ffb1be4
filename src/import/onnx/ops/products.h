// Matrix products, and what convolutions share with them.
#pragma once

#include "import/common/matmul.h"
#include "import/onnx/node.h"

namespace tenon::onnx {

// Of 8-bit operands less their zero points, as i32. The zero points broadcast to the result.
Expr exact_product(const Node& node, const Product& product, Expr lhs_zero, Expr rhs_zero);

// The product of the node's first two inputs. If both are bytes that were just dequantized, it
// multiplies the bytes. `form` gets what the left operand holds for 0, and the right operand's
// columns lie along `column_axis`.
Expr multiply_inputs(const Node& node, int column_axis,
                     const std::function<Product(Expr lhs, Expr rhs, Expr zero)>& form);

}  // namespace tenon::onnx
