#pragma once

#include "graph/graph.h"

namespace tenon {

// Callers pass whole tensors. Makes each entry cut this rank's shards out of its sharded inputs.
// Needs: weights are bound, since those are cut as they load. Leaves: no input is sharded.
void take_shards(graph::Module& module);

}  // namespace tenon
