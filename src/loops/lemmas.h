// The prover's last resort, for goals with products of sizes or quotients by them.
//
// Facts tries one chain of bounds, and isl takes each such term as an unknown. Here small steps
// that one of them can prove become facts for both.
#pragma once

#include "support/dim.h"
#include "support/facts.h"

namespace tenon::loops {

// Sound but not complete. Throws Overflow.
bool lemmas_prove_nonnegative(const Facts& facts, const Dim& goal);

}  // namespace tenon::loops
