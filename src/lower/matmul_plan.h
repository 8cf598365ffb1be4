// How a Dot is cut into blocks that stay in cache, and which operands are copied on the way.
#pragma once

#include "graph/indexing.h"
#include "lower/kernel.h"

namespace tenon::lower {

// A Dot's operands as batches of plain matrices.
class MatmulOperands {
 public:
  // An element of an operand.
  struct Place {
    graph::Value tensor;
    Index index;
  };

  MatmulOperands(Kernel& k, const graph::Op& dot);

  graph::DotGeometry axes;
  Dim batches, rows, columns, depth;

  Place left(const Dim& batch, const Dim& row, const Dim& step) const;
  Place right(const Dim& batch, const Dim& step, const Dim& column) const;
  Index result_index(const Dim& batch, const Dim& row, const Dim& column) const;

 private:
  const graph::Op& dot_;
};

struct MatmulPlan {
  // An operand is read where it lies, or each block is first copied, in the order of its memory.
  enum Reading : uint8_t { InPlace, CopyByRows, CopyByColumns };

  // Bytes are exact products of 8-bit integers. Quantized operands have a scale for each group.
  enum Arithmetic : uint8_t { Plain, Bytes, Quantized };

  Arithmetic arithmetic;
  Reading left, right;
  std::vector<RegisterTile> tiles;
  int64_t block_rows;    // a multiple of the first tile's
  int64_t block_panels;  // a multiple of every tile's
  int64_t block_depth;
  bool right_has_panels;
  bool has_dense_depth;  // in both operands, and long enough for dot products
  bool right_is_dense_in_depth;
  bool prefetches_right;       // which is copied
  bool streams_panels;         // it reads packed panels once, from end to end
  std::optional<int64_t> run;  // see Product::run
  // The right operand stays in cache whole, so tiles move across it, and the fusion's other ops
  // take their sums from the registers.
  bool is_shallow = false;
  std::optional<int64_t> segment;  // see Product::segment
};

MatmulPlan plan_matmul(Kernel& k, const MatmulOperands& operands, ElementType accumulator);

}  // namespace tenon::lower
