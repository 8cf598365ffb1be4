#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Computes intermediates of more than `max_bytes` a slice at a time. The op that consumes one
// becomes a loop, and each turn makes just the slices that it needs. Two such consumers each make
// their own, so this trades time for memory. Only axes of a constant size are cut.
// Needs: calls are inlined, and nothing is fused. Leaves: dead ops.
void slice_intermediates(graph::Module& module, double max_bytes);

}  // namespace tenon::optimize
