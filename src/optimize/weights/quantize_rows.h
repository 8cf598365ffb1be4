#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Rounds the rows that stream through a weight of integers to integers too: those of Tenon's own
// quantized weights, and unless `strict`, those of coded ones where the Dot allows it.
// Needs: layouts are assigned, and weights quantized. Leaves: a Dot's left operand is quantized
// only if its right one is such a weight, read whole panel by panel.
void quantize_rows(graph::Module& module, bool strict);

}  // namespace tenon::optimize
