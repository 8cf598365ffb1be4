#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Cuts a deep Dot with few results into a batch of shallower ones, which are then added up.
// Needs: Views are composed.
void split_reductions(graph::Module& module);

}  // namespace tenon::optimize
