// Writes the loops of a planned nest.
#pragma once

#include "lower/kernel.h"
#include "plan/nest.h"

namespace tenon::lower {

using PointBody = std::function<void(const Index&)>;
// Gets the points that are jammed together, or one.
using JammedBody = std::function<void(const std::vector<Index>&)>;

// Counted in vectors. It starts before the end of the indices, and may reach past it.
struct VectorRange {
  Dim first;
  int64_t count;
};

// Runs `body` for each index below `size`, a vector at a time. The last may be partly active.
void for_each_vector(Kernel& k, const Dim& size, int lanes, const Kernel::IndexedBody& body,
                     const std::optional<VectorRange>& range = {});

// Visits all points of a nest that has one task. Axes outside it keep their entries of `origin`.
void run_nest(Kernel& k, const plan::Nest& nest, const Index& origin, const PointBody& body);
void run_task(Kernel& k, const plan::Nest& nest, const Dim& task, const PointBody& body);
void run_task_jammed(Kernel& k, const plan::Nest& nest, const Dim& task, const JammedBody& body);
// Makes the nest's tasks the kernel's tiles.
void run_in_parallel(Kernel& k, const plan::Nest& nest, const PointBody& body);

}  // namespace tenon::lower
