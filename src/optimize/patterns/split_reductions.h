#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Cuts a long sum with few results into parts, whose totals are then added up: a Reduce down the
// columns of a tall matrix, or a deep Dot. Shapes alone decide the parts.
// Needs: Views are composed. Leaves: totals that pass over the same tensor share one Reduce.
void split_reductions(graph::Module& module);

}  // namespace tenon::optimize
