// A Dot's operands as batches of plain matrices.
#pragma once

#include "graph/coded_weights.h"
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

  // The batch of the Dot, and so of its right operand.
  Dim right_batch(const Dim& batch) const;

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

// If the Dot's right operand is coded, and the codes lie in words as a tile reads them.
std::optional<graph::CodedWeight> find_coded_panels(const Kernel& k, const graph::Op& dot);

// Looks at where the operands lie, and at what follows the product: the making of `hidden`, or else
// of the fusion's results.
plan::ProductProblem describe_product(Kernel& k, const MatmulOperands& operands,
                                      std::optional<graph::Value> hidden = {});

}  // namespace tenon::lower
