#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Makes one Reduce of the sums down the columns of a tall matrix, or of what is a few ops from it,
// so that they take one pass over it. A batch norm's moments and its gradients are such sums.
void join_sums(graph::Module& module);

}  // namespace tenon::optimize
