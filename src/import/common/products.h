// Dots, and convolutions, which are dots of sliding windows.
#pragma once

#include <optional>

#include "import/common/complex_math.h"
#include "import/common/windows.h"

namespace tenon::importing {

// The result's type is by default that of the left operand, or i32 for bytes.
Expr dot(Expr lhs, Expr rhs, const graph::Dot& axes, std::optional<ElementType> element = {});

Complex dot(Complex lhs, Complex rhs, const graph::Dot& axes);

// A Dot that is not built yet, and the View that gives its result its shape.
struct Product {
  Expr lhs, rhs;
  graph::Dot axes;
  Shape shape;
  IndexMap source;
  int column_axis;  // of the result, along which the scales of quantized weights run

  Expr value(std::optional<ElementType> element = {}) const;
};

struct Convolution {
  // What a tensor's axes are for. A kernel's `batch` holds its output features.
  struct Roles {
    int batch, feature;
    Axes spatial;
  };
  Roles input, kernel, output;
  int64_t feature_groups = 1, batch_groups = 1;  // at most one is above 1
  bool kernel_is_lhs = false;

  // All three tensors are [batch, features, spatial...].
  static Convolution channels_first(int rank, int64_t groups);
};

// The window has an entry for each spatial axis of x, which is padded with `fill`.
Product convolve(const Facts& facts, Expr x, Expr fill, Expr kernel, const Window& window,
                 const Convolution& form);
// A transposed convolution is a plain one of the input, spaced out, with this kernel. Takes
// [inputs, outputs / groups, spatial...], and gives [outputs, inputs / groups, spatial...].
Expr transpose_kernel(const Facts& facts, Expr kernel, int64_t groups);
// The gradient of a kernel, from that of its result. All three are channels first. It is itself a
// convolution: of x, with the batch as its features, and with `incoming` as its kernel.
Expr kernel_gradient(const Facts& facts, Expr x, Expr incoming, Window window, int64_t groups);

}  // namespace tenon::importing
