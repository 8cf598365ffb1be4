// Reads a block of a product's operands as its plan says: where they lie, or through copies.
#pragma once

#include "lower/matmul_operands.h"
#include "lower/microkernel.h"

namespace tenon::lower {

// The part of one dimension that a block covers.
struct Span {
  Span(const Dim& number, int64_t block, const Dim& whole, const Facts& facts)
      : number(number),
        block(block),
        whole(whole),
        first(number * block),
        size(facts.simplify(min(block, whole - first))) {}

  // `lanes` divides the block, unless the block is all that there is. The body gets the offset.
  void for_each_vector(Kernel& k, int lanes, const Kernel::IndexedBody& body) const;

  Dim number;
  int64_t block;
  Dim whole, first, size;
};

struct MatmulBlock {
  Dim batch;
  Span rows, columns, depth;
};

// Where they lie, from the block's corner on.
Product::Matrix stored_left(Kernel& k, const MatmulOperands& operands, const MatmulBlock& block);
Product::Matrix stored_right(Kernel& k, const MatmulOperands& operands, const MatmulBlock& block);

// Makes the copies, and gives the product that a block's tiles make of them. The first three
// arguments have to outlive it.
Product read_block(Kernel& k, const MatmulOperands& operands, const plan::ProductPlan& plan,
                   const MatmulBlock& block, Product::Matrix sums);

}  // namespace tenon::lower
