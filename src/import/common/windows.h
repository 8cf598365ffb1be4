// Sliding windows. Pooling is a total of them, and a convolution a product with them.
#pragma once

#include "import/common/expr.h"

namespace tenon::importing {

// How a window moves along one axis of a tensor.
struct WindowAxis {
  int along;
  Dim size, stride = 1;
  Dim dilation = 1;       // the distance between the window's elements
  Dim low = 0, high = 0;  // the padding, which crops if it is negative
  Dim base_dilation = 1;  // the distance between the tensor's elements
  Dim output_size = 0, padded = 0;

  Dim span() const { return (size - 1) * dilation + 1; }
  // What an axis of this length comes to, with its base dilation and padding.
  Dim padded_size(const Dim& length) const;
  // How often the window fits in that. Rounding up adds no place that would start in the padding.
  Dim output_size_for(const Dim& length, bool rounds_up = false) const;

  // One of these sets `output_size` and `padded`. The first takes every place that fits, if any
  // does. The second takes `count`, and pads or crops the end to suit.
  void fit(const Facts& facts, const Dim& length);
  void set_output_size(const Dim& count);
  // Becomes the window of the transposed convolution, which makes `count` elements.
  void transpose(const Dim& count);
};
using Window = std::vector<WindowAxis>;

// In the result, the window's axes count its places, and as many new ones at the end run within it.
Expr slide(Expr x, Expr fill, const Window& window);

// The transpose of `slide`: each element of the image sums what the window's places lay on it.
// The window runs along the image's last axes, and `planes` is [other axes..., taps..., places...].
Expr overlap_add(const Facts& facts, Expr planes, const Window& window, const Shape& image);

// Windows that are not evenly spaced, or not all as long. There are `count` along an axis, each
// from `first` up to `end`, which are in terms of axis(along).
struct RaggedAxis {
  int along;
  Dim count, first, end, longest;
};
using Ragged = std::vector<RaggedAxis>;

// As `slide`, with `fill` past the end of each window.
Expr slide(Expr x, Expr fill, const Ragged& windows);
// For each of the `length` elements of an axis, the places of the window that span it.
RaggedAxis places_over(const WindowAxis& w, const Dim& length);
// Shares out `length` elements among `count` windows, which overlap where they split one. With the
// two sizes swapped, these are the windows over each element.
RaggedAxis even_shares(const Facts& facts, int along, const Dim& length, const Dim& count);

}  // namespace tenon::importing
