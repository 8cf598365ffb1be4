// Ops that keep some elements. For most, how many depends on the data.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// The row-major positions of the true elements.
Expr measured_true_positions(const Node& node, Expr mask);
// Of the `count` largest or least, as i32. Of equals, the earliest is first.
Expr best_positions(Expr x, int along, const Dim& count, bool largest);

}  // namespace tenon::onnx
