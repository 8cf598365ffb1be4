#include "lower/nest.h"

#include <algorithm>

#include "lower/piecewise.h"

namespace tenon::lower {
namespace {

// Visits the points of a nest's task. Those that are jammed together reach the body at once.
class NestRunner {
 public:
  NestRunner(Kernel& k, const plan::Nest& nest, Index task, const JammedBody& body)
      : k_(k), nest_(nest), task_(std::move(task)), body_(body) {}

  void run(size_t depth, std::vector<Index> points) {
    if (depth == nest_.levels.size()) return visit(points);
    const plan::Nest::Level& level = nest_.levels[depth];
    const auto descend = [&](const Dim& first, int count) {
      std::vector<Index> deeper;
      for (Index point : points) {
        for (int i = 0; i < count; ++i) {
          place(point, level.axes, delinearize(first + i, pick(nest_.domain, level.axes)));
          deeper.push_back(point);
        }
      }
      run(depth + 1, std::move(deeper));
    };
    const auto alone = [&](const Dim& at) { descend(at, 1); };
    const auto jammed = [&](const Dim& step) {
      const Dim first = step * level.jam_factor;
      k_.guard(
          {level.size - first - level.jam_factor}, [&] { descend(first, level.jam_factor); },
          [&] { k_.loop(first, level.size, alone); });
    };
    if (level.jam_factor > 1) return for_each_step(depth, level.steps(), 1, jammed);
    if (level.period == 1) return for_each_step(depth, level.size, level.lanes, alone);
    for_each_step(depth, level.steps(), 1,
                  [&](const Dim& step) { run_period(level, step, alone); });
  }

 private:
  void for_each_step(size_t depth, const Dim& size, int lanes, const Kernel::IndexedBody& take) {
    const plan::Nest::Level& level = nest_.levels[depth];
    if (level.tasks() == 1) return for_each_vector(k_, size, lanes, take);
    if (level.steps_per_task == 1 && lanes == 1) return take(task_[depth]);
    for_each_vector(k_, size, lanes, take,
                    {{task_[depth] * level.steps_per_task, level.steps_per_task}});
  }

  void run_period(const plan::Nest::Level& level, const Dim& step,
                  const Kernel::IndexedBody& take) {
    const int length = level.period * level.lanes;
    const Dim first = step * length;
    const auto whole = [&] {
      for (int start = 0; start < length; start += level.lanes)
        k_.vectorized(level.lanes, level.lanes,
                      [&](const Dim& lane) { take(first + start + lane); });
    };
    k_.guard({level.size - first - length}, whole, [&] { k_.loop(first, level.size, take); });
  }

  void visit(const std::vector<Index>& points) {
    const auto all = [&] { body_(points); };
    if (nest_.interior.empty() || k_.active_lanes() != k_.lanes()) return all();
    const std::optional<std::vector<Dim>> is_inside = for_all_lanes(
        k_,
        join(apply_map(nest_.interior, points.front()), apply_map(nest_.interior, points.back())));
    is_inside ? k_.guard(*is_inside, all, all) : all();
  }

  Kernel& k_;
  const plan::Nest& nest_;
  const Index task_;
  const JammedBody& body_;
};

JammedBody one_by_one(const PointBody& body) {
  return [&](const std::vector<Index>& points) { std::ranges::for_each(points, body); };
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
  NestRunner(k, nest, {}, one_by_one(body)).run(0, {origin});
}

void run_task(Kernel& k, const plan::Nest& nest, const Dim& task, const PointBody& body) {
  run_task_jammed(k, nest, task, one_by_one(body));
}

void run_task_jammed(Kernel& k, const plan::Nest& nest, const Dim& task, const JammedBody& body) {
  Shape tasks;
  std::vector<Dim> is_not_empty;
  for (const plan::Nest::Level& level : nest.levels) {
    tasks.push_back(level.tasks());
    is_not_empty.push_back(level.size - 1);
  }
  k.guard(is_not_empty, [&] {
    NestRunner(k, nest, delinearize(task, tasks), body).run(0, {Index(nest.domain.size())});
  });
}

void run_in_parallel(Kernel& k, const plan::Nest& nest, const PointBody& body) {
  run_task(k, nest, k.split_into_tiles(nest.tasks()), body);
}

}  // namespace tenon::lower
