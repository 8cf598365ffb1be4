#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Later passes follow an index back through Views and elementwise ops, and each shuffle on the way
// doubles its formula. This stores a tensor wherever that formula would grow too large.
// Needs: Views are composed. Leaves: a Copy at each cut.
void cut_index_chains(graph::Module& module);

}  // namespace tenon::optimize
