#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// A recurrent network multiplies one slice of its input by the same matrix in each step, and reads
// all of the matrix for those few rows. This multiplies a run of slices in the first step that
// needs one of them. Memory stays bounded, and a loop that ends early wastes one run at most.
// Needs: the module is simplified. Leaves: the run's products and its number in the loop's state.
void batch_steps(graph::Module& module);

}  // namespace tenon::optimize
