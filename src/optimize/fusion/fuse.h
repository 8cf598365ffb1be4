#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Gathers ops into kernels. With `recomputes`, no elementwise op, View or Pad is stored merely to
// save computing it again.
// Needs: layouts are assigned. Leaves: blocks of Fusion, Weight, Call, CustomCall, Assert, While
// and Case ops alone.
void fuse(graph::Module& module, bool recomputes = false);

}  // namespace tenon::optimize
