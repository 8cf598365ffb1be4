// Finds the bits that matter. Arithmetic is exact, so the low bits of a sum or a product depend
// only on the low bits of its operands, and a store that wraps needs no others.
#pragma once

#include "kernel/node.h"

namespace tenon::kernel {

// For each node, an n such that only its value modulo 2^n is needed; or else kAllBits.
using Demands = std::unordered_map<const Node*, int>;
inline constexpr int kAllBits = 1 << 28;

// `round_up` gives the width in which a node of some demand is computed, if that is more.
Demands find_demands(const Exprs& roots, int (*round_up)(int) = nullptr);

// Whether the op is right modulo 2^n if its operands are.
bool is_modular(const Node& node);

}  // namespace tenon::kernel
