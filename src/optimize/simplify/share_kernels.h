#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// The steps of an unrolled loop differ only in where they slice and update, and in the integers
// that count them. Where many Fusions differ so, this makes those numbers operands, and the
// Fusions are then one kernel.
// Needs: fusion is done and updates are ordered. Leaves: a scalar Weight for each such number, and
// a dynamic slice whose limit is the furthest that any of the steps goes.
void share_kernels(graph::Module& module);

}  // namespace tenon::optimize
