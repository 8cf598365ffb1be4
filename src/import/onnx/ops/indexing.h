// Ops whose positions are data. An index that is out of range is clamped, or in a scatter dropped.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// As the op Gather, in which a negative index counts from the end.
Expr look_up(const Node& node, Expr table, int along, Expr indices);
// x, with each update at its own position along an axis. On the others it keeps its place.
Expr scatter_along(Expr x, int along, Expr positions, Expr updates,
                   std::optional<ScalarOp> combine = {});

}  // namespace tenon::onnx
