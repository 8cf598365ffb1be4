#pragma once

#include "lower/matmul_operands.h"
#include "plan/plan.h"

namespace tenon::lower {

// Writes the whole kernel, if the product is a 3x3 convolution of bytes and this is the faster way.
std::optional<plan::Plan> try_to_generate_integer_winograd(Kernel& k,
                                                           const MatmulOperands& operands,
                                                           const plan::ProductProblem& problem);

}  // namespace tenon::lower
