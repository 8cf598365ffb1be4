// Hints for the walks through memory that the processor does not foresee by itself.
#pragma once

#include "lower/accesses.h"

namespace tenon::lower {

// The cache lines of the current vector at an address, if its lanes are neighbours.
void prefetch_vector(Kernel& k, const Address& address);

// What will be read `distance` steps along an axis from `point`.
void prefetch_reads(Kernel& k, const AccessTracer& reads, Index point, int along, int64_t distance);

}  // namespace tenon::lower
