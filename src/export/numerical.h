// Fourier transforms and linear algebra, as far as importers make them.
#pragma once

#include "export/mlir_text.h"
#include "graph/ops.h"

namespace tenon::exporter {

Ssa write_fourier(MlirText& out, const graph::Fourier& fourier, const Ssas& x,
                  const TensorType& result);
Ssas write_linear_algebra(MlirText& out, const graph::LinearAlgebra& algebra, const Ssas& x);

}  // namespace tenon::exporter
