#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Of one of the user's weights, by its name.
using HoldsInfinity = std::function<bool(const std::string&)>;

// Stores the matrices among the float weights as integers of `bits` bits. A table that is looked up
// keeps 8 bits, since nothing averages its errors.
// Needs: layouts are assigned.
void quantize(graph::Module& module, int bits, const HoldsInfinity& holds_infinity = {});

}  // namespace tenon::optimize
