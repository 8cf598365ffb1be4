// Sorting and searching along an axis, in NumPy's order: a NaN is above every number, and the two
// zeros are equal.
#pragma once

#include "import/common/reductions.h"

namespace tenon::importing {

// Equal elements keep their order.
Extremes sort(Expr x, int along, bool descends = false);

// For each of x, how many of a sorted row are below it, or at most equal to it. Rows run along the
// last axis. There is one for each row of x, or a single one for all of it.
enum class Side : uint8_t { Left, Right };
Expr search_sorted(Expr rows, Expr x, Side side);

}  // namespace tenon::importing
