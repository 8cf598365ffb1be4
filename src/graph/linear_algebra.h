// What the makers and the readers of a LinearAlgebra op agree on.
#pragma once

#include "graph/graph.h"

namespace tenon::graph {

// None, if the op does not take such operands.
std::vector<Type> result_types(const LinearAlgebra& algebra, const std::vector<Type>& operands);

// The routine's arithmetic on square matrices, over the cube of their side.
double flops_per_cube(LinearAlgebra::Routine routine);

}  // namespace tenon::graph
