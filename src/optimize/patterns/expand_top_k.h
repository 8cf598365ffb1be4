// Has each TopK choose among integers that are in the same order as its elements.
// Leaves: each TopK is of integers.
#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

void expand_top_k(graph::Module& module);

}  // namespace tenon::optimize
