// A convolution with too few outputs to fill a tile's columns, such as one that makes a picture.
#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

// Gives each tap along the last axis columns of its own, at every element of that axis. A result is
// then the sum of its taps' columns, each at its own place. The Dot has its patches on the left.
// Gives nothing if its columns are many already, or its sums too short.
std::optional<graph::Value> taps_as_columns(graph::Rewriter& r, const graph::Op& dot);

}  // namespace tenon::optimize
