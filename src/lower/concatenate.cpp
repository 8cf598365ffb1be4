#include "graph/indexing.h"
#include "lower/accesses.h"
#include "lower/generators.h"
#include "lower/nest.h"

namespace tenon::lower {

plan::Plan generate_concatenate(Kernel& k, const graph::Op& concatenate) {
  const int along = concatenate.as<graph::Concatenate>()->axis;
  const graph::Values& pieces = concatenate.operands;
  std::vector<IndexMap> destinations;
  std::vector<plan::Accesses> accesses;
  Dim offset;
  for (const graph::Value piece : pieces) {
    const Shape& shape = k.type_of(piece).shape;
    IndexMap& destination = destinations.emplace_back(graph::own_index(shape));
    AccessTracer reads(k, shape);
    reads.read(piece, destination);
    destination[along] = destination[along] + offset;
    reads.write(k.type_of(concatenate.results[0]), destination);
    accesses.push_back(reads.accesses());
    offset = offset + shape[along];
  }

  using enum plan::ConcatenatePlan::Order;
  plan::ConcatenatePlan plan = plan::plan_concatenate(accesses, along);
  Dim tasks;
  for (const plan::Nest& nest : plan.pieces)
    tasks = plan.order == SideBySide ? max(tasks, nest.tasks()) : tasks + nest.tasks();
  Dim task = k.split_into_tiles(plan.order == OneTask ? 1 : k.facts().simplify(tasks));
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Dim count = plan.pieces[i].tasks();
    const auto copy = [&](const Dim& own_task) {
      run_task(k, plan.pieces[i], own_task, [&](const Index& point) {
        k.store(k.result(0), apply_map(destinations[i], point), k.element(pieces[i], point));
      });
    };
    plan.order == OneTask ? k.loop(0, count, copy)
                          : k.guard({task, count - 1 - task}, [&] { copy(task); });
    if (plan.order == EndToEnd) task = task - count;
  }
  return plan;
}

}  // namespace tenon::lower
