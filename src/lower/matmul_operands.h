// A Dot's operands as batches of plain matrices.
#pragma once

#include "graph/indexing.h"
#include "lower/kernel.h"
#include "plan/product.h"

namespace tenon::lower {

class MatmulOperands {
 public:
  // An element of an operand.
  struct Place {
    graph::Value tensor;
    Index index;
  };

  MatmulOperands(const Kernel& k, const graph::Op& dot);

  const graph::Op& dot;
  graph::DotGeometry axes;
  Dim batches, rows, columns, depth;

  Place left(const Dim& batch, const Dim& row, const Dim& step) const;
  Place right(const Dim& batch, const Dim& step, const Dim& column) const;
  Index result_index(const Dim& batch, const Dim& row, const Dim& column) const;
};

// Looks at where the operands lie, and at what follows the product.
plan::ProductProblem describe_product(Kernel& k, const MatmulOperands& operands);

}  // namespace tenon::lower
