// Rewrites fixed point, rounding, saturation and floored division as exact integer arithmetic.
// Needs: reductions are Folds. Leaves: each number is a float, a Bool, or the integer of its bits;
// a Cast between integers only wraps; one from a float saturates, to 8, 16, 32 or 64 bits; and one
// to a float is from at most 64 bits.
#pragma once

#include "kernel/node.h"

namespace tenon::kernel {

Exprs desugar(const Exprs& roots);

// One node's value, of its own type, in simpler ops on its operands.
// For a back end that has fixed point, but not all of its operations.
Expr expand(const Node& node);

}  // namespace tenon::kernel
