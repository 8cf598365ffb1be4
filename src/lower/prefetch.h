// Hints for the walks through memory that the processor does not foresee by itself.
#pragma once

#include "lower/accesses.h"

namespace tenon::lower {

inline constexpr int64_t kCacheLine = 64;

// The cache lines of the current vector at an address, if its lanes are neighbours.
void prefetch_vector(Kernel& k, const Address& address);

// What will be read `distance` steps along an axis from `point`.
void prefetch_reads(Kernel& k, const Accesses& accesses, Index point, int along, int64_t distance);

}  // namespace tenon::lower
