// Where each tensor that passes between kernels lives.
#pragma once

#include "graph/analysis.h"

namespace tenon::optimize {

struct PlannedBuffer {
  // In a function that is not an entry, Input and Result buffers are the caller's.
  enum Kind : uint8_t { Input, Result, Weight, Global, Arena, Stack };

  Kind kind;
  uint32_t index;  // for Arena, the slot: its buffers never live at the same time
  graph::Type type;
  Location location;  // of an op that writes it, once it is lowered

  bool is_read_only() const { return kind == Input || kind == Weight; }
  // Equal for buffers that share memory. `number` is this one's place among the buffers.
  uint64_t memory(size_t number) const {
    return uint64_t{kind} << 32 | (kind == Stack ? number : index);
  }
};

struct MemoryPlan {
  std::vector<PlannedBuffer> buffers;  // the inputs' and the results' come first
  graph::ValueMap<std::optional<size_t>> buffer_of;
  std::vector<size_t> destinations;  // of the function's results
  uint32_t slot_count = 0;
};

// Gives a plan for each function. Results are made in their destinations where that is safe, and
// copied there otherwise.
// Needs: updates are in place. Leaves: each block ends with its results in their destinations.
std::vector<MemoryPlan> plan_memory(graph::Module& module);

// Runs through the function on paper, and throws InternalError if any op would find that one of
// its operands has been overwritten, or would write over what it reads.
void verify_memory_plan(const graph::Function& function, const MemoryPlan& plan);

}  // namespace tenon::optimize
