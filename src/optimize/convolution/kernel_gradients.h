// The gradient of a kernel is a convolution too, but one with a few places, and a window as large
// as the image. Its second operand is an image itself, which is best left where it lies.
#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

// The Dot has its patches on the left.
bool is_kernel_gradient(const graph::Rewriter& r, const graph::Op& dot);

// These give the same tensor, from a Dot that reads its operands well.
graph::Value arrange_kernel_gradient(graph::Rewriter& r, const graph::Op& dot);
graph::Value arrange_depthwise_gradient(graph::Rewriter& r, const graph::Op& dot);

}  // namespace tenon::optimize
