#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Where integers are scaled, added and quantized again, folds the scales, biases and zero points
// into one factor for each term and one offset. This changes rounding, so that a result may move a
// step. Needs: the graph is simplified. Leaves: no division, and Copies that ask for the constant
// factors.
void fold_scales(graph::Module& module);

}  // namespace tenon::optimize
