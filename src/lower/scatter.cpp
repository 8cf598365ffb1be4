#include <algorithm>

#include "graph/indexing.h"
#include "lower/accesses.h"
#include "lower/generators.h"
#include "lower/nest.h"

namespace tenon::lower {
namespace {

using enum ScalarOp;
using graph::Scatter;

// The axes along which two updates may reach one element, whatever the starts are.
Axes colliding_axes(const Kernel& k, const graph::Op& op) {
  const auto& [target, starts, out_of_range] = *op.as<Scatter>();
  IndexMap fixed = target;
  bool all_move_together = true;
  for (size_t i = 0; i < starts.size(); ++i) {
    if (k.type_of(op.operands[2 * op.results.size() + i]).rank() == 0) continue;
    fixed[starts[i].axis] = 0;
    all_move_together = false;
  }
  Axes colliding = graph::long_axes(k.fusion.domain);
  std::erase_if(colliding, [&](int a) {
    return all_move_together ? graph::depends_on_any(target, {a})
                             : std::ranges::any_of(fixed, [&](const Dim& at) {
                                 return (at - at.offset()).symbol() == axis(a);
                               });
  });
  return colliding;
}

Value is_in_range(Kernel& k, Value start, const Dim& limit) {
  // Read as unsigned, a negative start is beyond every limit.
  const Value wide = k.bitcast(k.convert(start, kI64), kU64);
  return k.compute(LessEqual, {wide, k.index_value(limit, kU64)});
}

void scatter_point(Kernel& k, const graph::Op& op, const Index& point) {
  const auto& [target, starts, out_of_range] = *op.as<Scatter>();
  const size_t count = op.results.size();
  Index index = apply_map(target, point);
  std::optional<Value> lands;
  for (size_t i = 0; i < starts.size(); ++i) {
    const Value start = k.start(op, 2 * count + i, point);
    index[starts[i].axis] = index[starts[i].axis] + k.clamped(start, starts[i].limit);
    if (out_of_range == Scatter::Clamp) continue;
    const Value fits = is_in_range(k, start, starts[i].limit);
    lands = lands ? k.compute(And, {*lands, fits}) : fits;
  }

  const bool is_masked = lands && k.type(*lands).lanes > 1;
  const auto update = [&] {
    Values old, updates;
    for (size_t i = 0; i < count; ++i) {
      if (is_masked || !op.regions.empty()) old.push_back(k.load(k.result(i), index));
      updates.push_back(k.element(op.operands[count + i], point));
    }
    if (!op.regions.empty()) updates = k.call(op.regions[0], join(old, updates));
    for (size_t i = 0; i < count; ++i) {
      k.store(k.result(i), index,
              is_masked ? k.compute(Select, {*lands, updates[i], old[i]}) : updates[i]);
    }
  };
  lands && !is_masked ? k.branch(*lands, update) : update();
}

}  // namespace

plan::Plan generate_scatter(Kernel& k, const graph::Op& scatter) {
  const auto& [target, starts, out_of_range] = *scatter.as<Scatter>();
  const IndexMap point = graph::own_index(k.fusion.domain);
  AccessTracer reads(k, k.fusion.domain);
  for (size_t i = scatter.results.size(); i < scatter.operands.size(); ++i) {
    if (k.type_of(scatter.operands[i]).rank() > 0) reads.read(scatter.operands[i], point);
  }
  for (const graph::Value result : scatter.results) reads.write(k.type_of(result), target);

  std::vector<Dim> windows_fit;
  for (const graph::Start& start : starts) {
    if (out_of_range == Scatter::Drop) windows_fit.push_back(start.limit);
  }
  const plan::NestPlan plan = plan::plan_scatter(reads.accesses(), colliding_axes(k, scatter));
  const Dim task = k.split_into_tiles(plan.nest.tasks());
  k.guard(windows_fit, [&] {
    run_task(k, plan.nest, task, [&](const Index& at) { scatter_point(k, scatter, at); });
  });
  return plan;
}

}  // namespace tenon::lower
