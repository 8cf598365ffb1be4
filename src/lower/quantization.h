// Quantized tensors, an element at a time. generators.h has the kernel that makes them.
#pragma once

#include "lower/kernel.h"

namespace tenon::lower {

// A 4-bit integer is stored as this much more than it is.
inline constexpr int kNibbleOffset = 8;

// The float that an element stands for.
Value dequantize(Kernel& k, const Kernel::Origin& element);

}  // namespace tenon::lower
