#pragma once

#include "graph/graph.h"

namespace tenon {

// Works out each Copy that is made of constants alone, as the packer does those made of weights.
// They are too large for the reference evaluator, so this compiles them and runs that.
// Needs: convolutions are arranged. Leaves: a Constant in the place of each such Copy.
void evaluate_constant_copies(graph::Module& module);

}  // namespace tenon
