#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Evaluates each elementwise function from one tensor of bytes to another on all 256 of them. The
// identity goes, and a costly function becomes a look-up.
// Needs: convolutions are arranged, since no layout is carried past a look-up.
// Leaves: Gathers that graph::is_byte_lookup knows.
void tabulate(graph::Module& module);

}  // namespace tenon::optimize
