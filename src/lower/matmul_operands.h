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

  // The same product, with each line of its rows for a batch. A line is the rows' last long axis.
  MatmulOperands by_lines() const;
  // Some of the product.
  MatmulOperands with_batches(const Dim& first, const Dim& count) const;
  MatmulOperands with_rows(const Dim& first, const Dim& count) const;

 private:
  // Along the axes of the batch, and of the rows.
  std::pair<Index, Index> indices_of(const Dim& batch, const Dim& row) const;

  std::ptrdiff_t axes_of_lines_ = 0;
  Dim first_batch_, first_row_;
};

// Looks at where the operands lie, and at what follows the product: the making of `hidden`, or else
// of the fusion's results.
plan::ProductProblem describe_product(Kernel& k, const MatmulOperands& operands,
                                      std::optional<graph::Value> hidden = {});

}  // namespace tenon::lower
