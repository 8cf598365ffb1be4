// Normalizations and softmax. Each is a few reductions, which fusion makes one kernel of.
#pragma once

#include "import/common/expr.h"

namespace tenon::importing {

// The core of the layer, instance, group and batch norms. Without centering, it is the RMS norm.
struct Standardized {
  Standardized(Expr x, const Axes& axes, double epsilon, bool centers = true);

  Expr center, result, variance;
  Expr factor;  // 1 / sqrt(variance + epsilon)
};

// The mean and the variance in one pass, for pools too large to stay in cache for a second. They
// are summed in f64, where the squares of an f32 do not cancel. An f64 takes two passes.
struct Moments {
  Expr center, variance;
};
Moments moments(Expr x, const Axes& axes);

// The gradient of x, from that of its `standard` form, and short of Standardized's factor.
Expr standardized_gradient(Expr incoming, Expr standard, const Axes& axes, bool centers = true);

// In these three, every operand but x and `incoming` is a vector that runs along the axis.
Expr scale_and_shift(Expr x, int along, Expr scale, Expr shift);
// Folding the mean into the shift saves an op, but cancels if the mean dwarfs the deviation.
enum class Centering : uint8_t { First, FoldedIntoShift };
Expr batch_norm(Expr x, int along, Expr scale, Expr shift, Expr center, Expr variance,
                double epsilon, Centering centering = Centering::First);
// From the gradient of the result in training, those of x, the scale and the shift. `factor` is 1
// over the deviation.
Exprs batch_norm_gradients(Expr x, int along, Expr scale, Expr center, Expr factor, Expr incoming);

Expr softmax(Expr x, const Axes& axes);
Expr log_softmax(Expr x, const Axes& axes);

}  // namespace tenon::importing
