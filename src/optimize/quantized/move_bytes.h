#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Quantizes before a view, a pad, a gather, a concatenation or a max pool of dequantized bytes, and
// not after it. Quantizing keeps order, so the result is the same.
// Needs: the graph is simplified. Leaves: those ops work on bytes.
void move_bytes(graph::Module& module);

}  // namespace tenon::optimize
