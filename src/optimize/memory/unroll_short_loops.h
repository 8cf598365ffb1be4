#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Unrolls a loop of a few steps of elementwise work on large tensors, such as the rounds of JAX's
// random bits. The steps can then fuse, and pass over memory once.
// Needs: simplify has run. Leaves: the steps' counters and Views, for simplify to fold.
void unroll_short_loops(graph::Module& module);

}  // namespace tenon::optimize
