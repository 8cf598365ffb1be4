// Lets Arena buffers that never live at the same time share a slot.
// Needs: every value has its buffer. Leaves: each Arena buffer's index is its slot.
#pragma once

#include "optimize/memory/memory_plan.h"

namespace tenon::optimize {

void assign_arena_slots(const graph::Function& function, MemoryPlan& plan);

}  // namespace tenon::optimize
