#include "plan/scatter.h"

#include <algorithm>

#include "plan/splits.h"
#include "support/remarks.h"

namespace tenon::plan {
namespace {

// To find an update's place, and wait for what is there. The lanes of a vector share it.
constexpr double kWorkOfPlacing = 8;
// The processor fetches the cache lines around each that is read, whichever task they are for.
constexpr int64_t kNarrowestStripBytes = 4 * kCacheLine;

// Where rows of updates go in order, each task takes a strip of them all.
void keep_strips_wide(Nest& updates, const Accesses& accesses) {
  Nest::Level& row = updates.levels.back();
  if (row.steps_per_task == 0 || row.lanes == 1) return;
  const int64_t step_bytes = int64_t{row.lanes} * accesses.widest_bytes;
  row.steps_per_task = std::max(row.steps_per_task, kNarrowestStripBytes / step_bytes);
}

// A pass through a dense tensor, as a map would make it.
Nest nest_over_elements(const Shape& shape, const Accesses& like) {
  Accesses dense = {shape, {}, like.facts, like.vector_bytes};
  dense.positions = {{linearize(graph::own_index(shape), shape), true}};
  dense.widest_bytes = like.widest_bytes;
  Nest nest(dense, graph::long_axes(shape));
  nest.vectorize(dense);
  return nest;
}

}  // namespace

ScatterPlan plan_scatter(const ScatterProblem& problem) {
  Accesses accesses = problem.accesses;
  accesses.is_indirect = true;
  ScatterPlan plan = {vectorized_map(accesses, problem.colliding)};
  Nest parts = plan.updates;
  plan.updates.divide_into_tasks(accesses.work());

  const auto ordered = std::ranges::find_if(parts.levels, &Nest::Level::is_ordered);
  if (ordered == parts.levels.end()) return plan;
  keep_strips_wide(plan.updates, accesses);
  const double updates = estimate_count(accesses.domain);
  const double work = accesses.work() + kWorkOfPlacing / parts.lanes();
  const double tasks = estimate(plan.updates.tasks());
  if (!is_worth_splitting(tasks, updates * work / tasks)) return plan;

  const int64_t copies = copies_for_updates(updates, work, estimate_count(problem.result));
  if (!problem.can_split) {
    remark(problem.location, "updates that may meet are scattered in order, on one thread",
           "combine them with add, multiply, minimum or maximum, in a type of 32 bits or more");
  } else if (!ordered->size.is_constant() || !static_shape(problem.result)) {
    remark(problem.location, "updates that may meet are scattered on one thread, at symbolic sizes",
           "fix the symbolic sizes, with --dim or dims=");
  } else if (static_cast<double>(copies) > tasks) {
    ordered->steps_per_task = ceil_div(ordered->size, copies).offset();
    plan.updates = std::move(parts);
    plan.elements = plan.merges = nest_over_elements(problem.result, accesses);
    plan.merges->divide_into_tasks(static_cast<double>(copies) + 1);
  }
  return plan;
}

}  // namespace tenon::plan
