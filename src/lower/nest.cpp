#include "lower/nest.h"

namespace tenon::lower {
namespace {

void run_levels(Kernel& k, const plan::Nest& nest, size_t depth, const Index& task, Index point,
                const PointBody& body) {
  if (depth == nest.levels.size()) return body(point);
  const plan::Nest::Level& level = nest.levels[depth];
  const auto descend = [&](const Dim& at, const PointBody& inner) {
    place(point, level.axes, delinearize(at, pick(nest.domain, level.axes)));
    run_levels(k, nest, depth + 1, task, point, inner);
  };
  const auto alone = [&](const Dim& at) { descend(at, body); };
  const auto together = [&](Index each) {
    for (int i = 0; i < level.jam_factor; ++i) {
      body(each);
      each[level.axes[0]] = each[level.axes[0]] + 1;
    }
  };
  const auto take = [&](const Dim& at) {
    if (level.jam_factor == 1) return alone(at);
    const Dim first = at * level.jam_factor;
    k.guard(
        {level.size - first - level.jam_factor}, [&] { descend(first, together); },
        [&] { k.loop(first, level.size, alone); });
  };
  const Dim size = ceil_div(level.size, level.jam_factor);
  if (level.tasks() == 1) return for_each_vector(k, size, level.lanes, take);
  if (level.steps_per_task == 1 && level.lanes == 1) return take(task[depth]);
  for_each_vector(k, size, level.lanes, take,
                  {{task[depth] * level.steps_per_task, level.steps_per_task}});
}

}  // namespace

void for_each_vector(Kernel& k, const Dim& size, int lanes, const Kernel::IndexedBody& body,
                     const std::optional<VectorRange>& range) {
  const auto run_vector = [&](const Dim& number, const Dim& active) {
    k.vectorized(lanes, active, [&](const Dim& lane) { body(number * lanes + lane); });
  };
  const Dim full = k.facts().simplify(floor_div(size, lanes));
  k.loop(range ? range->first : 0, range ? min(range->first + range->count, full) : full,
         [&](const Dim& number) { run_vector(number, lanes); });
  const Dim rest = size - full * lanes;
  k.guard({rest - 1, range ? range->first + range->count - 1 - full : size,
           range ? full - range->first : size},
          [&] { run_vector(full, rest); });
}

void run_nest(Kernel& k, const plan::Nest& nest, const Index& origin, const PointBody& body) {
  run_levels(k, nest, 0, {}, origin, body);
}

void run_task(Kernel& k, const plan::Nest& nest, const Dim& task, const PointBody& body) {
  Shape tasks;
  std::vector<Dim> is_not_empty;
  for (const plan::Nest::Level& level : nest.levels) {
    tasks.push_back(level.tasks());
    is_not_empty.push_back(level.size - 1);
  }
  k.guard(is_not_empty, [&] {
    run_levels(k, nest, 0, delinearize(task, tasks), Index(nest.domain.size()), body);
  });
}

void run_in_parallel(Kernel& k, const plan::Nest& nest, const PointBody& body) {
  run_task(k, nest, k.split_into_tiles(nest.tasks()), body);
}

}  // namespace tenon::lower
