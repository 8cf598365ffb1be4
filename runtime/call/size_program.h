// Evaluates a function's sizes from its symbols.
#pragma once

#include <cstdint>
#include <span>

#include "module_generated.h"

namespace tenon::runtime {

// The value of a step that does not fit in 64 bits, and of each that depends on it.
inline constexpr int64_t kOverflowed = INT64_MIN;

// Gives each step's value, and returns whether they all fit.
bool evaluate_sizes(const schema::Function& function, std::span<const int64_t> symbols,
                    std::span<int64_t> sizes);

}  // namespace tenon::runtime
