#include <algorithm>

#include "graph/indexing.h"
#include "lower/accesses.h"
#include "lower/fold.h"
#include "lower/generators.h"
#include "lower/nest.h"

namespace tenon::lower {
namespace {

Index at_step(const Kernel& k, const graph::Op& scan, Index point, const Dim& step) {
  const auto [along, is_reversed] = *scan.as<graph::Scan>();
  point[along] = is_reversed ? k.fusion.domain[along] - 1 - step : step;
  return point;
}

void scan_row(Kernel& k, const graph::Op& scan, const Index& row, const Dim& length) {
  Totals totals(k, scan, k.lanes(), length);
  k.loop(0, length, [&](const Dim& step) {
    const Index point = at_step(k, scan, row, step);
    totals.add(point);
    const Values running = totals.finish(totals.per_lane());
    for (size_t i = 0; i < k.members.results.size(); ++i) {
      k.store(
          k.result(i), point,
          running[std::ranges::find(scan.results, k.members.results[i]) - scan.results.begin()]);
    }
  });
}

// A part's total is its own last result, so a running sum of positive numbers never falls.
void scan_in_parts(Kernel& k, const graph::Op& scan, const Dim& length,
                   const plan::ScanPlan& plan) {
  const int64_t part_length = *plan.part_length;
  const Dim parts = ceil_div(length, part_length);
  const ScalarOp operation = commutative_operations(scan.regions[0])->front();
  const ElementType element = k.type_of(scan.results[0]).element;
  const loops::BufferId before = k.temporary("before", element, {parts});
  const auto at = [&](const Dim& step) {
    return at_step(k, scan, Index(k.fusion.domain.size()), step);
  };

  if (k.phase == plan::ScanPlan::ScanParts) {
    const Dim first = k.split_into_tiles(parts) * part_length;
    Fold total(k, operation, element, 1, part_length);
    k.loop(first, min(first + part_length, length), [&](const Dim& step) {
      total.add(k.element(scan.operands[0], at(step)));
      k.store(k.result(0), at(step), total.per_lane());
    });
  } else if (k.phase == plan::ScanPlan::TotalParts) {
    const loops::Variable total = k.variable(k.element(scan.operands[1], {}));
    k.loop(0, parts, [&](const Dim& part) {
      k.store(before, {part}, k.read(total));
      const Value last = k.load(k.result(0), at(min((part + 1) * part_length, length) - 1));
      k.write(total, k.compute(operation, {k.read(total), last}));
    });
  } else {
    const Dim part = k.split_into_tiles(parts);
    const Value total = k.load(before, {part});
    const auto add_total = [&](const Dim& step) {
      k.store(k.result(0), at(step), k.compute(operation, {total, k.load(k.result(0), at(step))}));
    };
    const int64_t vectors = part_length / plan.lanes_along;
    for_each_vector(k, length, plan.lanes_along, add_total, {{part * vectors, vectors}});
  }
}

}  // namespace

plan::Plan generate_scan(Kernel& k, const graph::Op& scan) {
  const int along = scan.as<graph::Scan>()->axis;
  const Shape& shape = k.fusion.domain;
  AccessTracer reads(k, shape);
  for (size_t i = 0; i < scan.results.size(); ++i) {
    reads.read(scan.operands[i], graph::own_index(shape));
    reads.write(k.type_of(scan.results[i]), graph::own_index(shape));
  }
  plan::ScanPlan plan =
      plan::plan_scan(reads.accesses(), along, has_mergeable_result(k, scan), scan.location);
  if (plan.part_length) {
    scan_in_parts(k, scan, shape[along], plan);
  } else {
    run_in_parallel(k, plan.rows, [&](const Index& row) { scan_row(k, scan, row, shape[along]); });
  }
  return plan;
}

}  // namespace tenon::lower
