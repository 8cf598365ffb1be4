// What the runtime must know of an entry: what it reads and writes, and whether it must end.
#pragma once

#include "graph/graph.h"
#include "module_generated.h"

namespace tenon {

// For each of the module's globals.
std::vector<schema::GlobalUse> global_uses(const graph::Module& module, const graph::Entry& entry);

// Whether the entry needs more of each input than its shape.
std::vector<bool> inputs_read(const graph::Module& module, const graph::Entry& entry);

bool may_loop(const graph::Module& module, const graph::Entry& entry);

}  // namespace tenon
