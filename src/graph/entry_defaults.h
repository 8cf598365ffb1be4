// What a text may leave out of an entry.
#pragma once

#include "graph/graph.h"

namespace tenon::graph {

// An entry with no inputs, or no results, takes them from its function. With no sizes, each comes
// from the first dimension of an input that it is; throws Error at `location` if there is none.
void complete_entry(Entry& entry, const Function& function, const Location& location);

}  // namespace tenon::graph
