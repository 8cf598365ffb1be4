#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Files keep the codes, scales or zero points of a matrix in one flat list, which no panels can
// hold. This asks for each such weight as a matrix, with a row for each row that it stands for.
// Needs: the graph is simplified, and weights are going to be derived.
void shape_flat_weights(graph::Module& module);

}  // namespace tenon::optimize
