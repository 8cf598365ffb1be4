// What Resize and GridSample share, which both read a tensor between its elements.
#pragma once

#include "import/onnx/algebra.h"

namespace tenon::onnx {

// An element that each sample takes in along one axis. The position is a whole float.
struct Tap {
  Expr position, weight;
};

inline Expr is_outside(Expr position, const Dim& size) {
  return (position < 0) | (position > number(position, size - 1));
}

// The weight of an element at this distance.
inline Expr linear_weight(Expr distance) { return maximum(1 - abs(distance), 0); }

inline Expr cubic_weight(Expr distance, double a) {
  const Expr d = abs(distance);
  return select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
                select(d < 2, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a, 0));
}

}  // namespace tenon::onnx
