// Rewrites each Compute instruction that the target lacks into ones that it has: transcendental
// functions, arithmetic on narrow floats, and conversions that saturate or must round only once.
// A TileProduct becomes a loop, unless the target has an instruction for it.
// Leaves: a function that a back end translates instruction by instruction.
#pragma once

#include "loops/loops.h"
#include "support/target.h"

namespace tenon::lower {

// Different functions may be legalized at the same time.
void legalize(loops::Function& function, const Target& target);

}  // namespace tenon::lower
