// The ways to sort a row.
#pragma once

#include <memory>

#include "lower/sort/encoding.h"

namespace tenon::lower::sorting {

// Writes the whole of a kernel that sorts a row in each lane.
void sort_short_rows(Kernel& k, const Encoding& encoding, const plan::SortPlan& plan);

// The steps of a bottom-up merge sort, each for one chunk of a row. A chunk is a point whose sorted
// axis counts chunks. After `level` levels of merging, runs are joined in groups of two to that
// power. They lie on the side of a double buffer that the level's lowest bit gives.
class MergeSorter {
 public:
  virtual ~MergeSorter() = default;

  virtual void make_runs(const Index& chunk) = 0;
  // Takes a level whose pairs each lie within a chunk.
  virtual void merge_within(const Index& chunk, Expr level) = 0;
  // Does this chunk's share of a later level.
  virtual void merge_across(const Index& chunk, Expr level) = 0;
  virtual void write_results(const Index& chunk, Expr level) = 0;
};

std::unique_ptr<MergeSorter> sorter_by_keys(Kernel& k, const Encoding& encoding,
                                            const plan::SortPlan& plan);
std::unique_ptr<MergeSorter> sorter_by_comparator(Kernel& k, const graph::Op& sort,
                                                  const plan::SortPlan& plan);

// Two arrays of a shape for each row: in scratch, unless the row is split among tasks.
class DoubleBuffer {
 public:
  DoubleBuffer(Kernel& k, const plan::SortPlan& plan, int along, std::string name,
               ElementType element, const Shape& shape);

  loops::BufferId id() const { return id_; }
  // The leading indices of the array that holds a row after so many levels.
  Index origin(const Index& chunk, Expr level) const;

 private:
  Axes row_axes_;
  loops::BufferId id_;
};

}  // namespace tenon::lower::sorting
