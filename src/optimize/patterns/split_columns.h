#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Does arithmetic on a stack of a few columns one column at a time, where a column is taken from it
// again. The stack is then never stored: the stages of a Runge-Kutta step on an ensemble of small
// systems become one kernel. Needs: simplified. Leaves: slices of stacks, for `simplify`.
void split_columns(graph::Module& module);

}  // namespace tenon::optimize
