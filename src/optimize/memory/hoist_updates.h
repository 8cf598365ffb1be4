// Runs each update in place as soon as its operands exist. It takes no memory of its own, so this
// can only shorten lifetimes, and it finds its operands still in cache.
// Needs: updates are in place, and that stays so.
#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

void hoist_updates(graph::Module& module);

}  // namespace tenon::optimize
