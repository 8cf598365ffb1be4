#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

// A tile reads bytes four at a time. Where a picture has too few channels for that, this widens the
// window until each of its lines is whole words, with zeros for the new taps of the fixed kernel.
// Takes a Dot with its patches on the left.
std::optional<graph::Value> widen_to_whole_words(graph::Rewriter& r, const graph::Op& dot);

}  // namespace tenon::optimize
