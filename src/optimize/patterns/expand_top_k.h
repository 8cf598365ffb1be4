#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Has each TopK choose among integers that are in the same order as its elements.
// Needs: nothing is fused. Leaves: each TopK is of integers.
void expand_top_k(graph::Module& module);

}  // namespace tenon::optimize
