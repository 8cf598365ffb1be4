// Convolutions and pooling, which are a product or a total of a sliding-window view.
#pragma once

#include "import/onnx/ops/products.h"

namespace tenon::onnx {

inline constexpr std::string_view kConvolutionAttributes =
    "auto_pad dilations group kernel_shape pads strides";

// As the node's attributes describe it. The input is padded with `fill`.
Product convolution(const Node& node, Expr x, Expr kernel, Expr fill);

}  // namespace tenon::onnx
