// Ops whose positions are data.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// As the op Gather: a negative index counts from the end, and one out of range ends the call.
Expr look_up(const Node& node, Expr table, int along, Expr indices);
// x, with each update at its own position along an axis. On the others it keeps its place.
// One whose position is out of range is dropped.
Expr scatter_along(Expr x, int along, Expr positions, Expr updates,
                   std::optional<ScalarOp> combine = {});

}  // namespace tenon::onnx
