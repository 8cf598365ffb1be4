#pragma once

#include "graph/graph.h"

namespace tenon {

// Replaces the named sizes of the inputs with constants. Throws Error if no function has a size of
// that name, or if the value breaks a check that every call must pass.
// Needs: no pass has run. Leaves: no dimension is bound under those names.
void fix_sizes(graph::Module& module, const std::map<std::string, int64_t>& values);

}  // namespace tenon
