// Small matrices are factored one in each lane, by the code for one. A triangle with many
// right-hand sides has those in the lanes.
#pragma once

#include "graph/graph.h"
#include "plan/nest.h"

namespace tenon::plan {

struct LinearAlgebraPlan {
  Nest groups;  // over [matrices, blocks of columns], where one of those is counted in vectors
  int lanes = 1;
  bool is_by_columns = false;
  // The sums that are in registers together.
  int tile_rows = 1, tile_columns = 1;
};

// Whether such a kernel beats a call of LAPACK for each matrix.
bool beats_lapack(graph::LinearAlgebra::Routine routine, const std::vector<graph::Type>& operands);

LinearAlgebraPlan plan_linear_algebra(graph::LinearAlgebra::Routine routine,
                                      const std::vector<graph::Type>& operands,
                                      const Target& target);

}  // namespace tenon::plan
