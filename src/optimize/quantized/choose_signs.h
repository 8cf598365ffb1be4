#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Makes activations unsigned and weights signed, which is the pair that x86 multiplies. A signed
// byte is an unsigned one less 128, and the difference goes to its readers. The result is the same.
// Needs: bytes are moved as bytes, and weights will be derived.
// Leaves: sums after products, for fold_zero_points to merge.
void choose_signs(graph::Module& module);

}  // namespace tenon::optimize
