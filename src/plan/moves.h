// Kernels that mostly put elements in their places: concatenations and the like.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

// A kernel that is one nest, with nothing else to decide.
struct NestPlan {
  Nest nest;
};

// A point is a group of elements that share a scale.
NestPlan plan_quantize(const Shape& groups);

// Each piece has a nest of its own.
struct ConcatenatePlan {
  enum Order : uint8_t {
    EndToEnd,    // the kernel's tasks are those of one piece after another
    SideBySide,  // each takes the same rows of all pieces
    OneTask,
    Interleaved,  // each piece is one column, and one nest shuffles them into whole rows
  };

  std::vector<Nest> pieces;
  Order order = EndToEnd;
};

ConcatenatePlan plan_concatenate(const std::vector<Accesses>& pieces, int along);

}  // namespace tenon::plan
