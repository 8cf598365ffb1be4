#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Decides how each weight is stored: in panels if a Dot streams through it, for the whole module.
// Without `pack_weights`, only the program's constants get panels.
// Needs: dots are prepared. Leaves: every Constant is a scalar, the others having become weights.
void assign_layouts(graph::Module& module, bool pack_weights = true);

}  // namespace tenon::optimize
