// What happens between kernels: which of them share a launch, and so a barrier, and whose weights
// idle threads fetch early.
#pragma once

#include <functional>

#include "graph/graph.h"
#include "support/target.h"

namespace tenon::plan {

struct LaunchPlan {
  bool is_sibling = false;  // it joins the launch before it
  graph::Values upcoming;   // the weights of the next launch that waits for memory
};

// Gives tensors that may share memory the same number.
using MemoryOf = std::function<uint64_t(graph::Value)>;

// A plan for each op of the block. Needs: memory is planned.
std::vector<LaunchPlan> plan_launches(const graph::Function& function, const graph::Block& block,
                                      const Target& target, const MemoryOf& memory_of);

}  // namespace tenon::plan
