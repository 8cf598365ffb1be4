// The work that a kernel cannot avoid, counted from its graph ops.
#pragma once

#include <functional>
#include <map>
#include <string_view>

#include "graph/graph.h"
#include "optimize/memory/memory_plan.h"
#include "plan/factors.h"

namespace tenon::profile {

// Gives the value of a size, or NaN if it depends on data.
using Measure = std::function<double(const Dim&)>;

// Products that run on one dot instruction, which has a peak of its own.
struct NarrowWork {
  plan::Factors factors;
  double flops = 0;
};

struct Work {
  double flops = 0;  // a multiply-add is two, and any other arithmetic on an element is one
  double weight_bytes = 0;
  double other_bytes = 0;                         // read or written
  std::map<std::string_view, NarrowWork> narrow;  // a part of `flops`, by the instruction's name

  void add(const Work& more, size_t times);
  double bytes() const { return weight_bytes + other_bytes; }
};

// Of one member of a Fusion.
double count_flops(const graph::Function& function, const graph::Op& op, const Measure& measure);

// Of a Fusion or a Copy. That of any other op is not known, and so is NaN.
Work count_work(const graph::Function& function, const optimize::MemoryPlan& plan,
                const graph::Op& op, const Measure& measure);

}  // namespace tenon::profile
