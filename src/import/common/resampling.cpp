#include "import/common/resampling.h"

#include <functional>
#include <optional>

#include "import/common/creation.h"
#include "import/common/indexing.h"
#include "import/common/reductions.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

Expr as_real(Expr x) { return x.element().is_float() ? x : x.to(kF32); }
Expr share_of(Expr total, Expr weight) { return weight / select(total == 0, 1, total); }

Expr tap_weight(const Filter& filter, Expr position, Expr distance, const Dim& size) {
  const Expr weight = filter.weight(distance);
  return filter.excludes_outside ? select(is_outside(position, size), 0, weight) : weight;
}

}  // namespace

Expr Filter::weight(Expr distance) const {
  const Expr d = abs(distance);
  if (!is_cubic) return maximum(1 - d, 0);
  const double a = sharpness;
  return select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
                select(d < 2, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a, 0));
}

Expr is_outside(Expr position, const Dim& size) {
  return (position < 0) | (position > number(position, size - 1));
}

Taps linear_taps(Expr at, const Dim& size) {
  const Expr low = floor(at), is_last = low == number(at, size - 1);
  return {{low, select(is_last, 0.5, low + 1 - at)}, {low + 1, select(is_last, 0.5, at - low)}};
}

Taps filter_taps(Expr at, const Dim& size, const Filter& filter) {
  Taps taps;
  Expr total = at.like(0);
  for (int tap = 1 - filter.radius(); tap <= filter.radius(); ++tap) {
    const Expr position = floor(at) + tap;
    taps.push_back({position, tap_weight(filter, position, position - at, size)});
    total = total + taps.back().weight;
  }
  for (Tap& tap : taps) tap.weight = share_of(total, tap.weight);
  return taps;
}

Expr blend(Expr x, int along, const Taps& taps) {
  std::optional<Expr> sum;
  for (const auto& [position, weight] : taps) {
    const Expr taken = as_real(take(x, along, position.to(kI32)));
    const Expr term = taken * broadcast(weight.to(taken.element()), taken.shape(), {along});
    sum = sum ? *sum + term : term;
  }
  return *sum;
}

// The taps, however many, lie along a further axis.
Expr blend_antialiased(Expr x, int along, Expr at, const Filter& filter, Expr scale,
                       const Dim& reach) {
  const Shape grid = {at.size(0), 2 * reach};
  at = broadcast(at, grid, {0});
  const Expr position = floor(at) + iota(x.builder(), grid, axis(1) + 1 - reach, at.element());
  const Expr raw = tap_weight(filter, position, (position - at) * minimum(scale, 1), x.size(along));
  const Expr weights = share_of(unreduce(reduce(ScalarOp::Add, raw, {1}), grid, {1}), raw);

  const Shape shape = join(replaced(x.shape(), along, grid[0]), {grid[1]});
  const Axes places = {along, x.rank()};
  const Expr taken = as_real(gather_along(x, along, broadcast(position.to(kI32), shape, places)));
  const Expr share = broadcast(weights.to(taken.element()), shape, places);
  // Some taps are to spare, and what they read is no part of the result.
  return reduce(ScalarOp::Add, select(share == 0, 0, taken * share), {x.rank()});
}

Expr sample_points(Expr x, const std::vector<Taps>& taps, bool is_zero_outside) {
  const Shape shape = inserted(taps[0][0].position.shape(), 1, x.size(1));
  const auto everywhere = [&](Expr of_points) { return unreduce(of_points, shape, {1}); };
  graph::Gather element = {join({axis(0), axis(1)}, IndexMap(taps.size()))};
  for (int a = 2; a < x.rank(); ++a) element.starts.push_back({a, x.size(a) - 1});
  const std::function<Expr(const Exprs&)> sample = [&](const Exprs& positions) {
    if (positions.size() == taps.size()) return gather(x, element, positions, shape);
    const Dim size = x.size(2 + static_cast<int>(positions.size()));
    std::optional<Expr> sum;
    for (const auto& [position, weight] : taps[positions.size()]) {
      Expr term = sample(join(positions, {everywhere(position.to(kI32))})) *
                  everywhere(weight.to(x.element()));
      if (is_zero_outside) term = select(everywhere(is_outside(position, size)), 0, term);
      sum = sum ? *sum + term : term;
    }
    return *sum;
  };
  return sample({});
}

}  // namespace tenon::importing
