// What the runtime must know of an entry, to keep the globals whole when a call ends early.
#pragma once

#include "graph/graph.h"
#include "module_generated.h"

namespace tenon {

// For each of the module's globals.
std::vector<schema::GlobalUse> global_uses(const graph::Module& module, const graph::Entry& entry);

bool may_loop(const graph::Module& module, const graph::Entry& entry);

}  // namespace tenon
