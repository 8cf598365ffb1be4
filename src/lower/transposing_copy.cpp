// A copy that puts other axes last. Vectors are read along the operand's memory, transposed in
// registers, and written along the result's, where a map would gather their elements one by one.
#include <algorithm>

#include "graph/indexing.h"
#include "lower/generators.h"
#include "lower/nest.h"
#include "lower/transpose.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;

// A shorter run would leave most of each vector idle.
constexpr int64_t kShortestTransposedRun = 4;
constexpr double kFewestTransposedElements = 1024;

// Axes that count through neighbouring elements of a tensor.
struct DenseRun {
  // It takes none of the axes that are `taken`, and stops once it is whole vectors.
  DenseRun(const Dim& position, const Shape& domain, const Axes& taken) {
    while (length.constant().value_or(INT64_MAX) < kPanelWidth * kPanelWidth &&
           mod(length, kPanelWidth) != 0) {
      const Axes candidates = other_axes(domain.size(), join(taken, axes));
      const auto next = std::ranges::find_if(candidates, [&](int a) {
        const Dim stride = position.stride(axis(a)).value_or(0);
        return domain[a] != 1 && (stride == length || stride == -length);
      });
      if (next == candidates.end()) break;
      if (position.stride(axis(*next)) != length) falling.push_back(*next);
      axes.insert(axes.begin(), *next);
      length = length * domain[*next];
    }
  }

  void move_to(Index& point, const Dim& position, const Shape& domain) const {
    place(point, axes, delinearize(position, pick(domain, axes)));
    for (const int a : falling) point[a] = domain[a] - 1 - point[a];
  }

  // The body gets how much of a vector there is, as a constant.
  void with_vector(Kernel& k, const Dim& number, const Kernel::IndexedBody& body) const {
    const Dim left = length - number * kPanelWidth, rest = mod(length, kPanelWidth);
    k.guard(
        {left - kPanelWidth}, [&] { body(kPanelWidth); },
        [&] { k.guard({rest - 1, left - rest}, [&] { body(rest); }); });
  }

  Axes axes;     // outermost first
  Axes falling;  // those that run backward
  Dim length = 1;
};

}  // namespace

bool try_to_generate_transpose(Kernel& k) {
  const Shape& domain = k.fusion.domain;
  const auto only_moves = [](const graph::Op& op) { return op.is<graph::View, graph::Copy>(); };
  if (k.members.results.size() != 1 || !std::ranges::all_of(k.members.ops, only_moves) ||
      k.target.architecture == Target::Portable ||
      graph::estimate_count(domain) < kFewestTransposedElements) {
    return false;
  }
  const graph::Value made = k.members.results[0];
  const graph::Op* last = k.definition(made);
  const graph::Value moved = last && last->is<graph::Copy>() ? last->operands[0] : made;
  const std::optional<Kernel::Origin> origin = k.origin(moved, k.fusion.outputs[0]);
  if (!origin || origin->type.layout != graph::Layout{} || origin->type.element.bits != 32)
    return false;

  const Dim from = k.position({origin->buffer, origin->index});
  const Axes densest = DenseRun(from, domain, {}).axes;
  if (densest.empty()) return false;
  const DenseRun written(k.position({k.result(0), k.fusion.outputs[0]}), domain, {densest.back()});
  const DenseRun read(from, domain, written.axes);
  // At a symbolic length, the last vector's accesses would need checks.
  const auto suits = [](const DenseRun& run) {
    return run.length.constant().value_or(0) >= kShortestTransposedRun;
  };
  if (!suits(read) || !suits(written) || !from.depends_on(axis(written.axes.back()))) return false;

  Shape squares = domain;
  for (const DenseRun* run : {&read, &written}) {
    place(squares, run->axes, Shape(run->axes.size(), 1));
    squares[run->axes[0]] = ceil_div(run->length, kPanelWidth);
  }
  Nest(squares).run_in_parallel(k, 4 * kPanelWidth * kPanelWidth, [&](const Index& square) {
    const Dim &across = square[read.axes[0]], &down = square[written.axes[0]];
    const auto index = [&](const Dim& row, const Dim& column) {
      Index point = square;
      written.move_to(point, down * kPanelWidth + row, domain);
      read.move_to(point, across * kPanelWidth + column, domain);
      return apply_map(k.fusion.outputs[0], point);
    };
    written.with_vector(k, down, [&](const Dim& height) {
      read.with_vector(k, across, [&](const Dim& width) {
        transpose_square(
            k, [&](const Dim& row, const Dim& lane) { return k.element(moved, index(row, lane)); },
            [&](const Dim& column, const Dim& lane, Value x) {
              k.store(k.result(0), index(lane, column), x);
            },
            height, width);
      });
    });
  });
  return true;
}

}  // namespace tenon::lower
