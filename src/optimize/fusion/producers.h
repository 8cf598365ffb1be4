// Finds the ops that a product or attention computes a tile at a time, as it reads their results:
// widenings, gathers, concatenations, cheap arithmetic, and masks and biases of any kind.
#pragma once

#include "optimize/fusion/fusion_traits.h"

namespace tenon::optimize {

// Needs: the other traits are found. Leaves: those ops are free, and marked `is_made_by_tile`.
void mark_tile_producers(const graph::Function& function, graph::ValueMap<FusionTraits>& traits);

// Whether the op is a Concatenate that its users can read through.
bool is_guarded_element(const graph::Function& function, const graph::Op& op);

}  // namespace tenon::optimize
