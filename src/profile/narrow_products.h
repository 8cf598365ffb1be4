// Finds the part of a kernel's arithmetic that runs on dot instructions.
#pragma once

#include "graph/graph.h"
#include "plan/plan.h"
#include "profile/work.h"
#include "support/target.h"

namespace tenon::profile {

// `work` is that of a Fusion, which was lowered by this plan. Fills in its `narrow`, and takes off
// what Winograd's method saves in integers, which only the plan shows.
void count_narrow_products(Work& work, const graph::Function& function, const graph::Op& fusion,
                           const plan::Plan& plan, const Target& target, const Measure& measure);

}  // namespace tenon::profile
