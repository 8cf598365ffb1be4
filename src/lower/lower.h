// Graph IR to loop IR: a kernel for each fusion, and a host function for each entry to launch them.
// Needs: memory is planned. Leaves: no launch writes memory that it also has as another buffer.
#pragma once

#include "loops/loops.h"
#include "optimize/memory/memory_plan.h"
#include "plan/plan.h"

namespace tenon::lower {

// What the runtime sets up for a call of one entry.
struct CallFrame {
  std::vector<optimize::PlannedBuffer> table;
  Dim scratch_bytes;  // for each worker
};

using KernelPlans = std::map<loops::FunctionId, plan::Plan>;

struct Lowered {
  loops::Program program;
  std::vector<CallFrame> frames;  // by entry
  KernelPlans plans;
};

Lowered lower_module(const graph::Module& module, const std::vector<optimize::MemoryPlan>& plans,
                     const Target& target);

}  // namespace tenon::lower
