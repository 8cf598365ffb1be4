// A product within a task of another kernel.
#pragma once

#include "lower/matmul_operands.h"

namespace tenon::lower {

// Runs for each element of a product, or vector of them, while the Dot's result is bound to it.
using ProductSink = std::function<void(const Dim& batch, const Dim& row, const Dim& column)>;

// Makes one block of columns, for all batches and rows.
void multiply_band(Kernel& k, const MatmulOperands& operands, const plan::ProductPlan& plan,
                   const Dim& column_block, const ProductSink& sink);

}  // namespace tenon::lower
