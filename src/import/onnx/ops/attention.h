// What the attention ops share. These check their operands, and are then the library's formulas.
#pragma once

#include "import/common/attention.h"
#include "import/onnx/node.h"

namespace tenon::onnx {

Expr split_heads(const Node& node, Expr x, const Dim& heads);
Expr rotate(const Node& node, Expr x, Expr cosines, Expr sines, bool is_interleaved);
// With the node's scale and softcap.
Attention make_attention(const Node& node, Expr queries, Expr keys, Expr values);

// A number for each sequence, in the shape of the scores.
Expr by_batch(const Node& node, const Attention& attention, Expr numbers);

}  // namespace tenon::onnx
