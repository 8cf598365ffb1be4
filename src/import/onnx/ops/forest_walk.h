// Runs samples through a forest. The trees are data, so the code is the same for any number of
// them.
#pragma once

#include "import/onnx/node.h"
#include "import/onnx/ops/forest.h"

namespace tenon::onnx {

struct ForestTotals {
  Expr totals;     // [samples, targets]; 0 where there was no vote
  Expr has_votes;  // the same shape
};

// `x` is [samples, features], of f32 or f64. Votes are combined by Add, Minimum or Maximum, in the
// order of the trees, so that equal tallies stay equal.
ForestTotals walk_forest(const Node& node, const Forest& forest, Expr x, ScalarOp combine);

}  // namespace tenon::onnx
