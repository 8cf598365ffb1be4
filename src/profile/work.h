// The work that a kernel cannot avoid, counted from its graph ops.
#pragma once

#include "graph/graph.h"
#include "optimize/memory/memory_plan.h"

namespace tenon::profile {

// Gives the value of a size, or NaN if it depends on data.
using Measure = std::function<double(const Dim&)>;

struct Work {
  double flops = 0;  // a multiply-add is two, and any other arithmetic on an element is one
  double weight_bytes = 0;
  double other_bytes = 0;  // read or written

  void add(const Work& more, size_t times);
  double bytes() const { return weight_bytes + other_bytes; }
};

// Of a Fusion or a Copy. That of any other op is not known, and so is NaN.
Work count_work(const graph::Function& function, const optimize::MemoryPlan& plan,
                const graph::Op& op, const Measure& measure);

}  // namespace tenon::profile
