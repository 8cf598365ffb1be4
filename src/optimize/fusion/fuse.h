// Gathers ops into kernels.
// Needs: layouts are assigned. Leaves: blocks of Fusion, Weight, Call, CustomCall, While and Case
// ops alone.
#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// With `recomputes`, no elementwise op, View or Pad is stored merely to save computing it again.
void fuse(graph::Module& module, bool recomputes = false);

}  // namespace tenon::optimize
