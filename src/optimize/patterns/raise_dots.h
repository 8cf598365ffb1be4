#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Gives products of matrices one form. A sum of products of broadcasts becomes a Dot, unless
// prepare_dots would take it apart again or `keeps_arithmetic`, since a Dot need not round its
// products.
// Needs: the module is simplified. Leaves: each Dot that is no convolution sums over its axes in
// the order in which they lie in memory.
void raise_dots(graph::Module& module, bool keeps_arithmetic);

}  // namespace tenon::optimize
