#include "plan/scan.h"

#include "plan/splits.h"
#include "support/remarks.h"

namespace tenon::plan {
namespace {

// A step that is not in a vector waits for the one before, for as long as this much work takes.
constexpr double kWorkOfWaiting = 8;

}  // namespace

ScanPlan plan_scan(const Accesses& accesses, int along, bool can_split, const Location& location) {
  ScanPlan plan = {Nest(accesses, other_axes(accesses.domain.size(), {along}))};
  // Lanes that are gathered and scattered one by one gain nothing.
  const std::optional<Nest::Choice> best = plan.rows.best_vector_level(accesses);
  if (best && best->work < accesses.work()) plan.rows.vectorize(accesses);

  const double length = estimate(accesses.domain[along]);
  const double step = accesses.work() + kWorkOfWaiting;
  // A split costs a second pass, which two rows on two threads would not.
  if (plan.rows.levels.empty() && is_worth_splitting(1, step * length / kFewTasks)) {
    if (can_split) {
      plan.lanes_along = kTotalsInFlight * accesses.lanes();
      plan.part_length = round_up(kTaskWork / step, plan.lanes_along);
    } else {
      remark(location, "this scan runs on one thread",
             "scan with one of add, multiply, minimum and maximum, in a type of 32 bits or more");
    }
  }
  plan.rows.divide_into_tasks(accesses.work() * length);
  return plan;
}

}  // namespace tenon::plan
