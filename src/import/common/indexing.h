// Reading and writing at positions that are data. A read clamps its position to the axis.
#pragma once

#include <optional>

#include "import/common/expr.h"

namespace tenon::importing {

// The graph's own two ops. There is a tensor of starts for each that `how` lists.
Expr gather(Expr x, graph::Gather how, const Exprs& starts, const Shape& shape);
Expr scatter(Expr x, graph::Scatter how, Expr updates, const Exprs& starts,
             std::optional<ScalarOp> combine = {});

// An index that counts from the end of an axis if it is negative, as one that counts from the
// start.
Expr from_start(Expr indices, const Dim& size);
Dim from_start(const Facts& facts, const Dim& index, const Dim& size);

// x[source(i)], moved along an axis by `positions`, which has the result's shape.
Expr gather(Expr x, const IndexMap& source, int along, Expr positions);
// Each element comes from its own position along the axis.
Expr gather_along(Expr x, int along, Expr positions);
// x, with each update at its own position along the axis. One that is out of range is dropped.
Expr scatter_along(Expr x, int along, Expr positions, Expr updates,
                   std::optional<ScalarOp> combine = {});

// As NumPy's: the axes of `positions` take the place of the axis.
Expr take(Expr x, int along, Expr positions);
// x, with the layer at a scalar position replaced. The position is clamped.
Expr put(Expr x, int along, Expr position, Expr replacement);

// The row-major positions of the true elements, of which there are `count`.
Expr true_positions(Expr mask, const Dim& count);

}  // namespace tenon::importing
