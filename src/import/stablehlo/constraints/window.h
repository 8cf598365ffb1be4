// Sliding windows, as convolutions and pooling ops describe them.
#pragma once

#include "import/common/windows.h"
#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

// The `padding` attribute, which is zeros if it is absent: the amounts before and after each axis.
Dims padding_attribute(const Op& op, size_t rank);

// Each list has an entry for each of the axes, and `padding` two.
Window make_window(const Axes& axes, const Dims& sizes, const Dims& strides, const Dims& padding,
                   const Dims& base_dilations, const Dims& dilations);
// Checks the window, and gives it every place that fits a tensor of this shape.
Window fit_window(const Op& op, Window window, const Shape& shape);

}  // namespace tenon::stablehlo
