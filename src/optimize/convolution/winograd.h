// Turns 3x3 convolutions into Winograd ops, which multiply less and have larger weights.
#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

// The Dot has its patches on the left and a fixed kernel. What the transformed kernel takes beyond
// the plain one comes out of `spare_bytes`. Gives nothing if the op does not suit, or would not
// pay.
std::optional<graph::Value> try_winograd(graph::Rewriter& r, const graph::Op& dot,
                                         bool allows_large_tiles, double& spare_bytes);

}  // namespace tenon::optimize
