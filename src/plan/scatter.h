// Updates that cannot meet run in vectors and on all threads. Those that can keep their order.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

struct ScatterProblem {
  Accesses accesses;  // of an update
  Axes colliding;     // along which two updates may reach one element
  Shape result;
  bool can_split = false;  // whether updates may be combined with each other first
  Location location;
};

struct ScatterPlan {
  enum Phase : uint8_t { ScatterParts, MergeCopies };

  Nest updates;
  // If so, each task scatters into a private copy of the result. These nests clear one copy, and
  // merge them all.
  std::optional<Nest> elements, merges;

  int phases() const { return merges ? MergeCopies + 1 : 1; }
};

ScatterPlan plan_scatter(const ScatterProblem& problem);

}  // namespace tenon::plan
