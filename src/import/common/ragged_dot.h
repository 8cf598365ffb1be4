// Products in which one axis is cut into consecutive groups, whose sizes are data.
#pragma once

#include <optional>

#include "import/common/expr.h"

namespace tenon::importing {

struct RaggedDot {
  graph::Dot axes;
  int ragged;  // the left operand's axis that is cut. It is not a batch.
  // If that axis is not contracted: the right operand's axis that has a layer for each group.
  // Otherwise the result has one for each, on a new first axis.
  std::optional<int> layers;
  Axes prefix;  // the left operand's axes along which the groups differ
};

// `sizes` is [prefix..., groups]. A negative size counts as 0, groups end with the axis, and what
// lies past the last one gives zeros. The work is that of one plain product, and up to a tile more
// for each group that is not empty.
Expr ragged_dot(const Facts& facts, Expr lhs, Expr rhs, Expr sizes, const RaggedDot& form,
                ElementType element);

}  // namespace tenon::importing
