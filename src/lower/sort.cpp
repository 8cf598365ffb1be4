// A bottom-up merge sort: stable, O(n log n) on every input, and in bounds whatever the comparator
// says.
#include <algorithm>
#include <utility>

#include "lower/generators.h"
#include "lower/nest.h"

namespace tenon::lower {
namespace {

using enum ScalarOp;

// Merges each pair of sorted runs of `width` elements, from one half of the buffers into the other.
void merge_runs(Kernel& k, const graph::Block& comparator,
                const std::vector<loops::BufferId>& buffers, const Dim& length, Value width,
                const Dim& from) {
  struct Run {
    loops::Variable next, end;
  };
  const auto new_run = [&] {
    return Run{k.variable(k.index_value(0)), k.variable(k.index_value(0))};
  };
  const Run left = new_run();
  const Run right = new_run();
  const auto start_run = [&](const Run& run, Value first) {
    k.write(run.next, first);
    k.write(run.end, k.compute(Minimum, {k.compute(Add, {first, width}), k.index_value(length)}));
  };
  const auto has_more = [&](const Run& run) {
    return k.compute(Less, {k.read(run.next), k.read(run.end)});
  };
  const auto advance_if = [&](const Run& run, Value condition) {
    k.write(run.next, k.compute(Add, {k.read(run.next), k.convert(condition, kI64)}));
  };

  k.loop(0, length, [&](const Dim& place) {
    k.branch(k.compute(Equal, {k.index_value(place), k.read(right.end)}), [&] {
      start_run(left, k.index_value(place));
      start_run(right, k.read(left.end));
    });
    const Dim at_left = k.bind_index(k.read(left.next), 0, length - 1);
    const Dim at_right = k.bind_index(k.read(right.next), 0, length - 1);
    Values heads;
    for (const loops::BufferId buffer : buffers) {
      heads.push_back(k.load(buffer, {from, at_right}));
      heads.push_back(k.load(buffer, {from, at_left}));
    }
    const Value right_goes_first =
        k.compute(Or, {k.call(comparator, heads)[0], k.compute(Not, {has_more(left)})});
    const Value takes_right = k.compute(And, {has_more(right), right_goes_first});
    for (size_t i = 0; i < buffers.size(); ++i) {
      k.store(buffers[i], {1 - from, place},
              k.compute(Select, {takes_right, heads[2 * i], heads[2 * i + 1]}));
    }
    advance_if(right, takes_right);
    advance_if(left, k.compute(Not, {takes_right}));
  });
}

}  // namespace

plan::Plan generate_sort(Kernel& k, const graph::Op& sort) {
  const int along = sort.as<graph::Sort>()->axis;
  Shape rows = k.fusion.domain;
  const Dim length = std::exchange(rows[along], 1);
  std::vector<loops::BufferId> buffers;
  for (const graph::Value operand : sort.operands) {
    buffers.push_back(
        k.scratch(fmt::format("runs{}", buffers.size()), k.type_of(operand).element, {2, length}));
  }

  plan::NestPlan plan = plan::plan_sort(rows, length);
  run_in_parallel(k, plan.nest, [&](Index point) {
    k.loop(0, length, [&](const Dim& place) {
      point[along] = place;
      for (size_t i = 0; i < buffers.size(); ++i)
        k.store(buffers[i], {0, place}, k.element(sort.operands[i], point));
    });
    const loops::Variable width = k.variable(k.index_value(1));
    const loops::Variable half = k.variable(k.index_value(0));
    k.loop_while([&] { return k.compute(Less, {k.read(width), k.index_value(length)}); },
                 [&] {
                   const Dim from = k.bind_index(k.read(half), 0, 1);
                   merge_runs(k, sort.regions[0], buffers, length, k.read(width), from);
                   k.write(half, k.index_value(1 - from));
                   k.write(width, k.compute(Add, {k.read(width), k.read(width)}));
                 });
    const Dim sorted = k.bind_index(k.read(half), 0, 1);
    k.loop(0, length, [&](const Dim& place) {
      point[along] = place;
      for (size_t i = 0; i < k.members.results.size(); ++i) {
        const size_t number =
            std::ranges::find(sort.results, k.members.results[i]) - sort.results.begin();
        k.store(k.result(i), point, k.load(buffers[number], {sorted, place}));
      }
    });
  });
  return plan;
}

}  // namespace tenon::lower
