#include <algorithm>

#include "graph/indexing.h"
#include "lower/accesses.h"
#include "lower/fold.h"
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

// `copy` is a private one of the result, by its buffer and its number there.
void scatter_point(Kernel& k, const graph::Op& op, const Index& point,
                   const std::optional<Address>& copy) {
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

  const auto destination = [&](size_t i) {
    return copy ? Address{copy->buffer, join(copy->index, index)} : Address{k.result(i), index};
  };
  const bool is_masked = lands && k.type(*lands).lanes > 1;
  const auto update = [&] {
    Values old, updates;
    for (size_t i = 0; i < count; ++i) {
      if (is_masked || !op.regions.empty()) old.push_back(k.load(destination(i)));
      updates.push_back(k.element(op.operands[count + i], point));
    }
    if (!op.regions.empty()) updates = k.call(op.regions[0], join(old, updates));
    for (size_t i = 0; i < count; ++i) {
      k.store(destination(i),
              is_masked ? k.compute(Select, {*lands, updates[i], old[i]}) : updates[i]);
    }
  };
  lands && !is_masked ? k.branch(*lands, update) : update();
}

void merge_copies(Kernel& k, const graph::Op& op, loops::BufferId copies,
                  const plan::ScatterPlan& plan) {
  run_in_parallel(k, *plan.merges, [&](const Index& index) {
    const loops::Variable total = k.variable(k.load(k.result(0), index));
    k.loop(0, plan.updates.tasks(), [&](const Dim& copy) {
      k.write(total,
              k.call(op.regions[0], {k.read(total), k.load(copies, join({copy}, index))})[0]);
    });
    k.store(k.result(0), index, k.read(total));
  });
}

void clear_copy(Kernel& k, const graph::Op& op, const Address& copy, const plan::Nest& elements) {
  const Scalar nothing =
      identity_of(commutative_operations(op.regions[0])->front(), k.type_of(op.results[0]).element);
  run_nest(k, elements, Index(elements.domain.size()), [&](const Index& index) {
    k.store(copy.buffer, join(copy.index, index), k.constant(nothing));
  });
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
  const graph::Type& made = k.type_of(scatter.results[0]);
  plan::ScatterPlan plan =
      plan::plan_scatter({reads.accesses(), colliding_axes(k, scatter), made.shape,
                          has_mergeable_result(k, scatter), scatter.location});
  std::optional<Address> copy;
  if (plan.merges)
    copy = {k.temporary("copies", made.element, join({plan.updates.tasks()}, made.shape))};
  if (k.phase == plan::ScatterPlan::MergeCopies) {
    merge_copies(k, scatter, copy->buffer, plan);
    return plan;
  }

  const Dim task = k.split_into_tiles(plan.updates.tasks());
  if (copy) {
    copy->index = {task};
    clear_copy(k, scatter, *copy, *plan.elements);
  }
  k.guard(windows_fit, [&] {
    run_task(k, plan.updates, task, [&](const Index& at) { scatter_point(k, scatter, at, copy); });
  });
  return plan;
}

}  // namespace tenon::lower
