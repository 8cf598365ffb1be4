#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Where both operands of a Dot are dequantized bytes, multiplies the bytes and scales their exact
// sum. This changes rounding.
// Needs: the graph is simplified. Leaves: the zero points' shares, for fold_zero_points to merge.
void raise_byte_dots(graph::Module& module);

}  // namespace tenon::optimize
