#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Where a function returns a reshape of what a product reads, as it may attention's weights, has
// the product read that result, so that the tensor is stored once. Needs: nothing simplifies before
// fusion. Leaves: such a result is a Copy.
void read_from_results(graph::Module& module);

}  // namespace tenon::optimize
