#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Merges like terms among the integers that are added to a product of bytes.
// Needs: the graph is simplified. Leaves: all that is fixed, as a bias and the share of a zero
// point are, is one term.
void fold_zero_points(graph::Module& module);

}  // namespace tenon::optimize
