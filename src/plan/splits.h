// A reduction that leaves too few totals to keep threads busy is split into parts, whose partial
// totals are then merged. Sizes alone decide, so a result never depends on the number of threads.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

// A longer float sum is taken in blocks of this many steps, so that its error does not grow with
// it.
inline constexpr int64_t kBlockSteps = 512;

// Whether `totals` reductions, of this much work each, are too few tasks and can make more.
bool is_worth_splitting(double totals, double work);

// Divides the axes that a total passes over into parts, as the nest's tasks.
void split_into_parts(Nest& reduced, double work_per_point);

// How many steps of the nest one of its tasks takes, at most.
Dim steps_in_task(const Nest& reduced);

// Columns are reduced a band of rows at a time, from end to end, where a whole column would miss
// the cache in each step.
struct Bands {
  int64_t height;
  int64_t in_part;  // which add to one row of partial totals
};

// Of `matrices` that are each reduced down their columns.
std::optional<Bands> plan_bands(double matrices, const Dim& length, double columns,
                                const Target& target);

// Into how many parts the depth of a product is cut: 1, unless its result is small.
int64_t parts_of_depth(double batch, double rows, double columns, double depth);

// Into how many private copies of a tensor its updates are scattered: 1, unless they far outnumber
// its elements.
int64_t copies_for_updates(double updates, double work_per_update, double elements);

}  // namespace tenon::plan
