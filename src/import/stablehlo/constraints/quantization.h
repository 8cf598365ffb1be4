// The constraints on quantized types. Each function reads the types that the op declares.
#pragma once

#include <functional>

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

// Those that follow from the op's traits.
void check_quantization(const Op& op);

// The op moves the elements of operand 0, so they keep their scales and zero points.
// `is_image(from, to)` says whether the result's axis `to` runs along the operand's axis `from`.
void require_same_scales(const Op& op, const std::function<bool(int from, int to)>& is_image);

// Of a dot or a convolution, whose second operand alone may be quantized. That operand may have a
// scale for each position on one of `rhs_axes`, and then so may the result on one of `result_axes`.
void check_quantized_product(const Op& op, const Axes& rhs_axes, const Axes& result_axes);

}  // namespace tenon::stablehlo
