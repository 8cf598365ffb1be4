// Sliding windows, as convolutions and pooling ops describe them.
#pragma once

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

// Each list has an entry for each axis that the window slides along.
struct Window {
  Dims sizes;
  Dims strides;
  Dims padding;         // the amounts before and after each axis, in turn
  Dims base_dilations;  // the distance between the tensor's elements
  Dims dilations;       // the distance between the window's elements

  const Dim& low(size_t i) const { return padding[2 * i]; }
  const Dim& high(size_t i) const { return padding[2 * i + 1]; }
};

// The `padding` attribute, which is zeros if it is absent.
Dims padding_attribute(const Op& op, size_t rank);

// Every placing of the window along `axes` of x. In the result, those axes count the placings, and
// as many new axes at the end run within the window.
Array slide(const Op& op, const Array& x, const Array& fill, const Window& window,
            const Axes& axes);

}  // namespace tenon::stablehlo
