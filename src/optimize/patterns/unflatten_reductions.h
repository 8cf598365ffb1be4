#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Has a reduction of flattened work, such as vdot(a - b, a), pass over that work's own axes, so
// that its kernel need not divide to find each element. Needs: Views are composed, and thin
// products are reductions.
void unflatten_reductions(graph::Module& module);

}  // namespace tenon::optimize
