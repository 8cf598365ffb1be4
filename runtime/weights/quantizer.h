// Turns one group of a panel into scales and integers. Every machine gives the same bytes.
#pragma once

#include <array>

#include "runtime/weights/storage.h"

namespace tenon::runtime {

// By step of depth, and then by lane.
using Group = std::array<std::array<float, kPanelWidth>, kGroupSize>;

void quantize_group(const Group& group, int bits, std::byte* into);

}  // namespace tenon::runtime
