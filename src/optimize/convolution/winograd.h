// Turns 3x3 convolutions, and the gradients of their kernels, into Winograd ops, which multiply
// less. Each takes a Dot with its patches on the left, and gives nothing if the op does not suit,
// or would not pay.
#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

struct WinogradBudget {
  double spare_bytes;
  // A weight is stored in one form, so all of its convolutions take the tiles of the first.
  std::map<graph::WeightId, int64_t> tiles;
};

// A fixed kernel is stored transformed. What that takes beyond the plain one comes out of the
// budget.
std::optional<graph::Value> try_winograd(graph::Rewriter& r, const graph::Op& dot,
                                         bool allows_large_tiles, WinogradBudget& budget);
// A kernel that changes is transformed in each call.
std::optional<graph::Value> try_winograd_in_call(graph::Rewriter& r, const graph::Op& dot);
std::optional<graph::Value> try_winograd_gradient(graph::Rewriter& r, const graph::Op& dot);

}  // namespace tenon::optimize
