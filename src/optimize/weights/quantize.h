#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Of one of the user's weights, by its name.
using HoldsInfinity = std::function<bool(const std::string&)>;

// Stores the matrices among the float weights as integers of `bits` bits, and the rows that stream
// through them as integers of 8. A table that is looked up keeps 8 bits, since nothing averages its
// errors.
// Needs: layouts are assigned. Leaves: a Dot's left operand is quantized only if its right one is a
// quantized weight, read whole panel by panel.
void quantize(graph::Module& module, int bits, const HoldsInfinity& holds_infinity = {});

}  // namespace tenon::optimize
