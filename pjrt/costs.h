// What a call of a program takes of one device.
#pragma once

#include "pjrt/program.h"

namespace tenon::pjrt {

// In bytes, and in the order of PJRT's fields.
struct Footprint {
  int64_t code, arguments, results, donated, temporary;
};
Footprint measure_memory(Program& program);

// Of the fused kernels. As in XLA, the body of a loop counts once, and a host function not at all.
struct Cost {
  double flops = 0, bytes = 0;
};
Cost estimate_cost(const Program& program);

}  // namespace tenon::pjrt
