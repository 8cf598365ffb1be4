// The rotary embeddings of the com.microsoft domain.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// `positions` is [batch, length]. Input `cosines` is a table of those, and the next of sines.
Expr rotate_to(const Node& node, Expr x, Expr positions, size_t cosines, bool is_interleaved);

}  // namespace tenon::onnx
