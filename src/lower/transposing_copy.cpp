#include <algorithm>

#include "graph/indexing.h"
#include "lower/generators.h"
#include "lower/nest.h"
#include "lower/transpose.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;

void move_along(const plan::DenseRun& run, Index& point, const Dim& position, const Shape& domain) {
  place(point, run.axes, delinearize(position, pick(domain, run.axes)));
  for (const int a : run.falling) point[a] = domain[a] - 1 - point[a];
}

// The body gets how much of a vector there is, as a constant.
void with_vector(Kernel& k, const plan::DenseRun& run, const Dim& number,
                 const Kernel::IndexedBody& body) {
  const Dim left = run.length - number * kPanelWidth, rest = mod(run.length, kPanelWidth);
  k.guard(
      {left - kPanelWidth}, [&] { body(kPanelWidth); },
      [&] { k.guard({rest - 1, left - rest}, [&] { body(rest); }); });
}

}  // namespace

std::optional<plan::Plan> try_to_generate_transpose(Kernel& k) {
  const Shape& domain = k.fusion.domain;
  const auto only_moves = [](const graph::Op& op) { return op.is<graph::View, graph::Copy>(); };
  if (k.members.results.size() != 1 || !std::ranges::all_of(k.members.ops, only_moves))
    return std::nullopt;
  const graph::Value made = k.members.results[0];
  const graph::Op* last = k.definition(made);
  const graph::Value moved = last && last->is<graph::Copy>() ? last->operands[0] : made;
  const std::optional<Kernel::Origin> origin = k.origin(moved, k.fusion.outputs[0]);
  if (!origin || origin->type.layout != graph::Layout{}) return std::nullopt;
  const std::optional<plan::TransposePlan> plan =
      plan::plan_transpose(domain, k.position({origin->buffer, origin->index}),
                           k.position({k.result(0), k.fusion.outputs[0]}), origin->type.element,
                           k.target, k.function().location);
  if (!plan) return std::nullopt;

  const plan::DenseRun &read = plan->read, &written = plan->written;
  run_in_parallel(k, plan->squares, [&](const Index& square) {
    const Dim &across = square[read.axes[0]], &down = square[written.axes[0]];
    const auto index = [&](const Dim& row, const Dim& column) {
      Index point = square;
      move_along(written, point, down * kPanelWidth + row, domain);
      move_along(read, point, across * kPanelWidth + column, domain);
      return apply_map(k.fusion.outputs[0], point);
    };
    with_vector(k, written, down, [&](const Dim& height) {
      with_vector(k, read, across, [&](const Dim& width) {
        transpose_square(
            k, [&](const Dim& row, const Dim& lane) { return k.element(moved, index(row, lane)); },
            [&](const Dim& column, const Dim& lane, Value x) {
              k.store(k.result(0), index(lane, column), x);
            },
            height, width);
      });
    });
  });
  return plan;
}

}  // namespace tenon::lower
