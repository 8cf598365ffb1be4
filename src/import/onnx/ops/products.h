// Matrix products, and what convolutions share with them.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// A Dot that is not built yet, and the View that gives its result the op's shape.
struct Product {
  Expr lhs, rhs;
  graph::Dot axes;
  Shape shape;
  IndexMap source;
  int column_axis;  // of the result, along which the right operand's scales run

  Expr value() const { return view(dot(lhs, rhs, axes), shape, source); }
  // Of 8-bit operands less their zero points, as i32. The zero points have the result's shape.
  Expr exact(const Node& node, Expr lhs_zero, Expr rhs_zero) const;
};

// As NumPy's matmul.
Product matrix_product(const Node& node, Expr a, Expr b);

// The product of the node's first two inputs. If both are bytes that were just dequantized, it
// multiplies the bytes. `form` gets what the left operand holds for 0, and the right operand's
// columns lie along `column_axis`.
Expr multiply_inputs(const Node& node, int column_axis,
                     const std::function<Product(Expr lhs, Expr rhs, Expr zero)>& form);

}  // namespace tenon::onnx
