#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Finds the least and the greatest element of a tensor together, as dynamic quantization needs
// them. Unless a product makes it, that is first for each row, so that a kernel which makes the
// rows can do it on the way. Needs: convolutions are arranged. Leaves: one pass over the tensor.
void join_ranges(graph::Module& module);

}  // namespace tenon::optimize
