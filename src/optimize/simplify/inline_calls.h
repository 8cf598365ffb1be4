#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Replaces calls with the bodies of their callees, while the program's growth stays in budget.
// Needs: nothing is fused. Leaves: only the functions that an entry reaches.
void inline_calls(graph::Module& module);

}  // namespace tenon::optimize
