// The ways in which an op can be computed a slice at a time.
#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// For steps [start, start + n) of `extent`, the op needs only a slice of some of its operands.
struct Cut {
  struct Slice {
    int axis;
    int64_t factor = 1;  // elements along the axis for each step
  };

  int64_t extent;
  std::vector<std::optional<Slice>> operands;  // nothing for one that is needed whole
  // The steps make a slice of each result along this axis. Without it, they make a partial total.
  std::optional<int> axis;
  ScalarOp combiner = ScalarOp::Add;  // of partial totals
};

std::vector<Cut> find_cuts(const graph::Function& function, const graph::Op& op);

}  // namespace tenon::optimize
