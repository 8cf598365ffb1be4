// Convolutions and pooling, which are a product or a total of a sliding-window view.
#pragma once

#include "import/onnx/ops/products.h"

namespace tenon::onnx {

inline constexpr std::string_view kConvolutionAttributes =
    "auto_pad dilations group kernel_shape pads strides";

// From the node's attributes. It slides along the axes after the batch and the channels.
Window read_window(const Node& node, const Dims& sizes);
Window kernel_window(const Node& node, Expr x, Expr kernel);
// Works out the padding and the output size for an input of this shape.
Window fit_window(const Node& node, Window window, const Shape& image);

// As the node's attributes describe it. The input is padded with `fill`.
Product convolution(const Node& node, Expr x, Expr kernel, Expr fill);

}  // namespace tenon::onnx
