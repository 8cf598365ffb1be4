// Turns each argument that names a tensor of the user's files into a weight of the module.
// Leaves: entries take only the other arguments, and share one weight for each key.
#pragma once

#include "graph/graph.h"
#include "tenon/compiler.h"

namespace tenon {

void bind_weights(graph::Module& module, std::vector<AvailableWeight> available);

}  // namespace tenon
