// Ops that cut tensors apart, join them, or pad them.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// Requires that the pieces agree in all other sizes.
Expr join_pieces(const Node& node, Exprs pieces, int along);
// Requires that the sizes add up to the axis's.
Exprs cut_into(const Node& node, Expr x, int along, const Dims& sizes);

}  // namespace tenon::onnx
