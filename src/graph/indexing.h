// Follows a position in a result back to the positions in the operands that it is made from.
#pragma once

#include "graph/graph.h"

namespace tenon::graph {

// A size for cost models, with each symbol at a typical value. Never for correctness.
double estimate(const Dim& size);
double estimate_count(const Shape& shape);
// With each symbol at this value instead.
double estimate_at(const Dim& size, int64_t value);

// The axes whose size is not 1.
Axes long_axes(const Shape& shape);

// The identity map, with 0 for each axis of size 1.
IndexMap own_index(const Shape& shape);

bool depends_on_any(const Index& index, const Axes& axes);

// Of the most complex of its formulas.
int64_t complexity(const Index& index);

// Past this, it is cheaper to store a tensor than to follow an index any further back. It is twice
// what Views are composed to, so no ordinary change of layout comes near it.
inline constexpr int64_t kMaxIndexComplexity = 128;

// A map over `shape` in its simplest form, so that equal maps are likely to compare equal.
IndexMap normalize(const IndexMap& map, const Shape& shape, Facts& facts);

// The one element of an operand that result[index] needs, if the op alone decides it.
std::optional<Index> operand_index(const Function& function, const Op& op, size_t operand,
                                   const Index& index);

// Of a Reduce: the sizes that it passes over, without those of 1; and the element that it takes
// into result[index] when it has reached `step` among those.
Shape reduced_shape(const Function& function, const Op& reduce);
Index reduced_index(const Function& function, const Op& reduce, const Index& index,
                    const Index& step);

// If `map` takes the points of `domain` one to one onto those of `shape`: the map back.
std::optional<IndexMap> invert(const IndexMap& map, const Shape& domain, const Shape& shape,
                               Facts& facts);

// A Dot as a batch of matrix products, in which each dimension is a group of axes.
class DotGeometry {
 public:
  DotGeometry(const Function& function, const Op& dot);

  Shape batch, rows, columns, depth;

  Index lhs_index(const Index& b, const Index& m, const Index& k) const;
  Index rhs_index(const Index& b, const Index& k, const Index& n) const;

 private:
  Axes lhs_order_, rhs_order_;
};

}  // namespace tenon::graph
