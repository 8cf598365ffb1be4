#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Replaces each call of LAPACK on small real matrices with a LinearAlgebra op, and each of a
// triangle with many right-hand sides. Eigenvectors and singular vectors stay with LAPACK, whose
// signs programs come to rely on.
// Needs: dead ops are gone, and nothing is fused.
void generate_small_matrices(graph::Module& module);

}  // namespace tenon::optimize
