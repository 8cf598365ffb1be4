#include <algorithm>

#include "graph/indexing.h"
#include "lower/accesses.h"
#include "lower/fold.h"
#include "lower/generators.h"
#include "lower/nest.h"

namespace tenon::lower {

plan::Plan generate_scan(Kernel& k, const graph::Op& scan) {
  const auto [along, is_reversed] = *scan.as<graph::Scan>();
  const Shape& shape = k.fusion.domain;
  AccessTracer reads(k, shape);
  for (size_t i = 0; i < scan.results.size(); ++i) {
    reads.read(scan.operands[i], graph::own_index(shape));
    reads.write(k.type_of(scan.results[i]), graph::own_index(shape));
  }
  const plan::ScanPlan plan = plan::plan_scan(reads.accesses(), along);
  run_in_parallel(k, plan.rows, [&](Index point) {
    Totals totals(k, scan, k.lanes(), shape[along]);
    k.loop(0, shape[along], [&](const Dim& step) {
      point[along] = is_reversed ? shape[along] - 1 - step : step;
      totals.add(point);
      const Values running = totals.per_lane();
      for (size_t i = 0; i < k.members.results.size(); ++i) {
        k.store(
            k.result(i), point,
            running[std::ranges::find(scan.results, k.members.results[i]) - scan.results.begin()]);
      }
    });
  });
  return plan;
}

}  // namespace tenon::lower
