// Fourier transforms run one in each lane, so that no butterfly shuffles and every twiddle is a
// scalar.
#pragma once

#include "graph/ops.h"
#include "plan/nest.h"

namespace tenon::plan {

struct FourierPlan {
  // Straight-line code grows with the square of a prime radix, so a larger one has loops.
  static constexpr int64_t kLargestUnrolledRadix = 13;

  Nest groups;        // over [a, b], with `lane_axis` counted in vectors
  int lane_axis = 0;  // of the operands. If it is the first, results are transposed in registers
  int lanes = 1;
  std::optional<int64_t> gap_period;  // scratch skips a number after each run of so many
  bool transposes_input = false;
  std::vector<int64_t>
      radices;  // of the passes. A real transform is a complex one of half its length
};

// `reads` are those of the operands, over their own shape.
FourierPlan plan_fourier(graph::Fourier::Kind kind, int64_t length, const Accesses& reads,
                         int lanes);

}  // namespace tenon::plan
