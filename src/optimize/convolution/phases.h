// A transposed convolution with a stride, or its kernel's gradient, without the zeros between its
// input's elements.
#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

// Results that are a stride apart meet the input with the same taps, so each such phase is a dense
// convolution. The Dot has its patches on the left. Gives nothing unless their image is spaced out.
std::optional<graph::Value> split_into_phases(graph::Rewriter& r, const graph::Op& dot);

}  // namespace tenon::optimize
