// What a product multiplies, and which of its operands are copied on the way to its tiles.
#pragma once

#include "plan/product.h"

namespace tenon::plan {

// With so few rows the time goes to reading the right operand, which is best done in one pass.
inline constexpr int64_t kFewRows = 8;
// Of the first-level cache, for one panel of a block.
inline constexpr double kPanelShare = 0.5;

void choose_arithmetic(const ProductProblem& problem, const Target& target, ProductPlan& plan);

// Needs the plan's arithmetic.
int64_t deepest_block(const ProductProblem& problem, const Target& target, const ProductPlan& plan);

// Needs its tiles too.
void choose_readings(const ProductProblem& problem, const Target& target, ProductPlan& plan);

}  // namespace tenon::plan
