// The compiler's own reckoning of a call's memory. The runtime's plan is the one that counts.
#pragma once

#include "optimize/memory/memory_plan.h"

namespace tenon {

// Each is of the entry that needs most, with symbolic sizes at a typical value.
struct PeakMemory {
  double weights = 0;
  double ports = 0;  // inputs, results and globals
  double arena = 0;
};

PeakMemory estimate_peak(const graph::Module& module,
                         const std::vector<optimize::MemoryPlan>& plans);

// As if every tensor lived throughout. It needs no plan.
double upper_bound_of_peak(const graph::Module& module);

}  // namespace tenon
