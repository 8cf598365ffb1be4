// The loss of classification. Scores are [batch, classes, ...], and labels lack the second axis.
#pragma once

#include <optional>

#include "import/common/expr.h"

namespace tenon::importing {

struct Labels {
  Expr classes;  // in range
  Expr is_ignored;
  std::optional<Expr> class_weights;

  // Each is 0 where the label is ignored.
  Expr weights(ElementType element) const;
  Expr negative_likelihoods(Expr scores) const;
};

}  // namespace tenon::importing
