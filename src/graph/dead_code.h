#pragma once

#include "graph/graph.h"

namespace tenon::graph {

// Removes the ops that no result or Assert needs, with the parts of a loop's state that feed only
// themselves, and the results of a Case that go unused.
void remove_dead_code(Function& function);

}  // namespace tenon::graph
