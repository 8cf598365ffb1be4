// Replaces calls with the bodies of their callees, while the program's growth stays in budget.
// Leaves: only the functions that an entry reaches.
#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

void inline_calls(graph::Module& module);

}  // namespace tenon::optimize
