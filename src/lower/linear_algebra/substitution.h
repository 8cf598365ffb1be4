// Triangular systems.
#pragma once

#include "lower/linear_algebra/lane_matrix.h"
#include "plan/linear_algebra.h"

namespace tenon::lower {

// An element of the triangle: a vector, or one scalar for all lanes.
using Triangle = std::function<Expr(const Dim& i, const Dim& j)>;

// Replaces the right-hand sides in x with the solutions, a register tile at a time.
void substitute(const Triangle& a, const graph::LinearAlgebra& form, const LaneMatrix& x,
                const plan::LinearAlgebraPlan& plan);

}  // namespace tenon::lower
