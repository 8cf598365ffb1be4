#include "plan/scan.h"

namespace tenon::plan {

ScanPlan plan_scan(const Accesses& accesses, int along) {
  Nest rows(accesses, other_axes(accesses.domain.size(), {along}));
  // Lanes that are gathered and scattered one by one gain nothing.
  const std::optional<Nest::Choice> best = rows.best_vector_level(accesses);
  if (best && best->work < accesses.work()) rows.vectorize(accesses);
  rows.divide_into_tasks(accesses.work() * estimate(accesses.domain[along]));
  return {rows};
}

}  // namespace tenon::plan
