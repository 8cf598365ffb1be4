#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Folds what scales and shifts each channel after a convolution, as a batch norm does, into the
// convolution's kernel and one bias. This changes rounding.
// Needs: Views are composed. Leaves: arithmetic on weights alone, for derive_weights to take away.
void fold_norms(graph::Module& module);

}  // namespace tenon::optimize
