// A product of few rows with a matrix whose columns lie along the depth, as a Linear layer's do.
// Each sum is a dot product, with lanes along the depth, so the matrix is read once, where it lies.
#pragma once

#include "lower/microkernel.h"
#include "plan/product.h"

namespace tenon::lower {

// Makes so many rows and columns of the sums. It uses the product's three matrices and its depth.
void multiply_by_dot_products(Kernel& k, const Product& product,
                              const plan::ProductPlan::DotProducts& tile, const Dim& rows,
                              const Dim& columns);

}  // namespace tenon::lower
