#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Makes each TopK a Sort: of its whole rows, or of the few groups in each that can hold the
// largest. Needs: nothing is fused. Leaves: no TopK.
void expand_top_k(graph::Module& module);

}  // namespace tenon::optimize
