#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Makes work that depends on the user's weights alone into a weight of its own, which is computed
// while it is packed. It does so only where that takes no more memory: the result must replace its
// sources, and be no larger than they are, unless it is going to be quantized.
// Needs: calls are inlined and the graph is simplified. Leaves: dead ops are gone.
void derive_weights(graph::Module& module, bool will_quantize);

}  // namespace tenon::optimize
