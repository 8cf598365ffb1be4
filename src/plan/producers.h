// Where the operands of products and attention are computed: whole, by a kernel before, or a tile
// at a time within their own. Fusion asks, and it is the same for all targets.
#pragma once

#include "plan/cost_model.h"

namespace tenon::plan {

// The most that an element of each operand may cost, in simple instructions, for it to be computed
// as it is read. At 0 it may only be looked up in place, as the rows of a Gather are.
struct OperandBudgets {
  int left = 0, right = 0;
};

OperandBudgets budgets_of_product(const Dim& rows, const Dim& columns);
OperandBudgets budgets_of_integer_product(const Dim& columns);
// The left are the queries, and the right the keys and values.
OperandBudgets budgets_of_attention(const Dim& queries);

// Whether a mask or a bias that has an element for each query and key is stored. Otherwise each
// layer computes it again, and memory stays linear in the length.
bool stores_mask(const Shape& shape, int cost);

// Whether an element of these pieces, laid end to end along an axis, is cheap to find.
bool reads_through_pieces(const std::vector<Shape>& pieces, int along);

}  // namespace tenon::plan
