#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Finds softmax(f(q k^T)) v by following indices through the graph, and makes it one Attention op.
// However heads are split, grouped or transposed, the same elements meet, and only that is matched.
// softmax.h finds the softmax in any spelling.
// Needs: the module is simplified. Leaves: Views around each Attention, for simplify to compose.
void raise_attention(graph::Module& module);

}  // namespace tenon::optimize
