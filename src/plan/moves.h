// Kernels that mostly put elements in their places: scatters, concatenations, sorts and the like.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

// A kernel that is one nest, with nothing else to decide.
struct NestPlan {
  Nest nest;
};

// Updates that cannot meet run in vectors and on all threads. Those along `colliding` axes keep
// their order.
NestPlan plan_scatter(const Accesses& accesses, const Axes& colliding);

// Rows go side by side on different threads.
NestPlan plan_sort(const Shape& rows, const Dim& length);
NestPlan plan_top_k(const Shape& rows, const Dim& length);

// A point is a group of elements that share a scale.
NestPlan plan_quantize(const Shape& groups);

// Each piece has a nest of its own, and the kernel's tasks are theirs, end to end.
struct ConcatenatePlan {
  std::vector<Nest> pieces;
  bool is_one_task = false;
};

ConcatenatePlan plan_concatenate(const std::vector<Accesses>& pieces);

}  // namespace tenon::plan
