// The compiler's own reckoning of a call's memory. The runtime's plan is the one that counts.
#pragma once

#include "optimize/memory/memory_plan.h"

namespace tenon {

// What symbolic sizes are taken to be.
enum class CallSize : uint8_t { Smallest, Typical };

// Each is of the entry that needs most.
struct PeakMemory {
  double weights = 0;
  double ports = 0;  // inputs, results and globals
  double arena = 0;

  double total() const { return weights + ports + arena; }
};

PeakMemory estimate_peak(const graph::Module& module,
                         const std::vector<optimize::MemoryPlan>& plans,
                         CallSize call = CallSize::Typical);

// As if every tensor lived throughout. It needs no plan.
double upper_bound_of_peak(const graph::Module& module);

}  // namespace tenon
