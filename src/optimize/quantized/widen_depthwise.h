#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Sums each depthwise convolution of bytes in f32, which holds so short a sum exactly, and
// multiplies faster than i32 does. A bias is then added in f32 too, which may change rounding.
// Needs: convolutions are not arranged yet. Leaves: the image is widened before it is padded.
void widen_depthwise(graph::Module& module);

}  // namespace tenon::optimize
