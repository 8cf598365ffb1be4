// Ops whose positions are data.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// The positions that indices stand for. They are checked here, before they are repeated for each
// element that they move.
Expr checked_positions(const Node& node, Expr indices, const Dim& size);
// As the op Gather: a negative index counts from the end, and one out of range ends the call.
Expr look_up(const Node& node, Expr table, int along, Expr indices);
// The same along the first axis, of ids or positions, which may not be negative.
Expr look_up_rows(const Node& node, Expr table, Expr rows);

}  // namespace tenon::onnx
