#include "graph/indexing.h"
#include "lower/accesses.h"
#include "lower/generators.h"
#include "lower/nest.h"

namespace tenon::lower {
namespace {

// Stores a vector of rows, given a vector of each column, as that many vectors of neighbours.
void store_interleaved(Kernel& k, const Values& columns, const Index& rows, int along) {
  const int count = static_cast<int>(columns.size()), lanes = k.lanes();
  const bool is_whole = lanes > 1 && k.active_lanes() == lanes;
  for (int i = 0; i < count; ++i) {
    Index at = rows;
    at[along] = i;
    Value x = k.splat(columns[i], lanes);
    if (is_whole) {
      const Dim element = Dim(kLane) + i * lanes;
      for (Dim& each : at) each = each.substitute(kLane, floor_div(element, count));
      at[along] = mod(element, count);
      for (int column = 0; column < count; ++column) {
        std::vector<int> picks(lanes);
        for (int lane = 0, next = i * lanes; lane < lanes; ++lane, ++next)
          picks[lane] = next % count == column ? lanes + next / count : lane;
        x = k.shuffle({x, k.splat(columns[column], lanes)}, std::move(picks));
      }
    }
    k.store(k.result(0), at, x);
  }
}

}  // namespace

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
  if (plan.order == Interleaved) {
    run_in_parallel(k, plan.pieces[0], [&](const Index& rows) {
      store_interleaved(k, k.elements(pieces, rows), rows, along);
    });
    return plan;
  }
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
