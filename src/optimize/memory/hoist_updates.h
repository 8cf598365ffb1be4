#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Runs each update in place as soon as its operands exist. It takes no memory of its own, so this
// can only shorten lifetimes, and it finds its operands still in cache.
// Needs: updates are in place. Leaves: every read of an overwritten value still comes before the
// write.
void hoist_updates(graph::Module& module);

}  // namespace tenon::optimize
