// Records: tuples of integers, in lexicographic order. Each word may be a vector, of as many
// records.
#pragma once

#include "lower/kernel.h"
#include "lower/math/expr.h"
#include "plan/sort.h"

namespace tenon::lower::sorting {

using math::Expr;
using Record = std::vector<Expr>;

Expr precedes(const Record& a, const Record& b);
// The one of them that comes first, in each lane.
Record earlier(const Record& a, const Record& b);
// Leaves the earlier in `a` and the later in `b`.
void compare_exchange(Record& a, Record& b);

// A line of records in memory, with a plane for each word. The buffer's last two axes are the word
// and the place.
class RecordArray {
 public:
  RecordArray(Kernel& k, loops::BufferId buffer, Index origin, int lanes);
  static RecordArray in_scratch(Kernel& k, std::string name, const plan::SortPlan& plan,
                                const Dim& capacity);

  Kernel& kernel() const { return k_; }
  int lanes() const { return lanes_; }
  const Dim& capacity() const { return capacity_; }

  Record load(const Dim& place) const;
  void store(const Dim& place, const Record& record) const;

  // Whole vectors, for code that is not vectorized itself. A step of -1 loads backward.
  Record load_vector(const Dim& first, int step = 1) const;
  void store_vector(const Dim& first, const Record& record) const;
  // Stores vectors of the last record in the order, which sorting leaves where they are.
  void pad(const Dim& first, const Dim& vectors) const;

 private:
  Kernel& k_;
  loops::BufferId buffer_;
  Index origin_;
  int lanes_;
  ElementType word_;
  int64_t words_;
  Dim capacity_;
};

}  // namespace tenon::lower::sorting
