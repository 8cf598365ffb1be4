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

// A tap, with i32 positions, for every sample of a tensor. Its own second axis comes last.
Tap over_samples(const Tap& tap, const Shape& tensor, int along) {
  const Shape grid = tap.position.shape();
  const Shape shape = join(replaced(tensor, along, grid[0]), erased(grid, 0));
  const Axes places = join({along}, axis_range(std::ssize(tensor), std::ssize(shape)));
  return {broadcast(tap.position.to(kI32), shape, places), broadcast(tap.weight, shape, places)};
}

// Along an axis past the tensor's `rank` some taps are to spare, and what they read does not count.
Expr weigh(Expr x, Expr weight, int rank) {
  weight = weight.to(x.element());
  return x.rank() > rank ? select(weight == 0, 0, x * weight) : x * weight;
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

Taps antialiased_taps(Expr at, const Dim& size, const Filter& filter, Expr scale,
                      const Dim& reach) {
  const Shape grid = {at.size(0), 2 * reach};
  at = broadcast(at, grid, {0});
  const Expr position = floor(at) + iota(at.builder(), grid, axis(1) + 1 - reach, at.element());
  const Expr raw = tap_weight(filter, position, (position - at) * minimum(scale, 1), size);
  return {{position, share_of(unreduce(reduce(ScalarOp::Add, raw, {1}), grid, {1}), raw)}};
}

Expr blend(Expr x, int along, const Taps& taps) {
  std::optional<Expr> sum;
  for (const Tap& tap : taps) {
    const auto [position, weight] = over_samples(tap, x.shape(), along);
    const Expr term = weigh(as_real(gather_along(x, along, position)), weight, x.rank());
    const Expr total = reduce(ScalarOp::Add, term, axis_range(x.rank(), term.rank()));
    sum = sum ? *sum + total : total;
  }
  return *sum;
}

Expr spread(Expr samples, int along, const Taps& taps, const Dim& size) {
  const int rank = samples.rank();
  Expr sum = full(samples.builder(), replaced(samples.shape(), along, size), 0, samples.element());
  const graph::Scatter how = {
      replaced(identity_map(rank), along, 0), {{along, size - 1}}, graph::Scatter::Clamp};
  for (const Tap& tap : taps) {
    const auto [position, weight] = over_samples(tap, samples.shape(), along);
    const Expr shares =
        weigh(broadcast(samples, weight.shape(), axis_range(0, rank)), weight, rank);
    sum = scatter(sum, how, shares, {position}, ScalarOp::Add);
  }
  return sum;
}

Expr grid_coordinates(Expr unit, const Dim& size, bool aligns) {
  return aligns ? (unit + 1) / 2 * number(unit, size - 1)
                : ((unit + 1) * number(unit, size) - 1) / 2;
}

Expr reflected(Expr at, const Dim& size, bool aligns) {
  const double margin = aligns ? 0 : 0.5;
  const Expr span = number(at, aligns ? size - 1 : size);
  const Expr phase = abs(at + margin) % (2 * span);
  return select(span > 0, minimum(phase, 2 * span - phase) - margin, 0);
}

Expr affine_grid(Expr matrices, const Shape& grid, bool aligns) {
  const int count = static_cast<int>(grid.size());
  const Shape shape = join(join({matrices.size(0)}, grid), {count});
  const auto column = [&](int i) {
    return broadcast(index_along(matrices, 2, i), shape, {0, count + 1});
  };
  Expr sum = column(count);
  for (int a = 0; a < count; ++a) {
    const Expr offsets =
        iota(sum.builder(), {grid[a]}, 2 * Dim(axis(0)) + 1 - grid[a], sum.element());
    const Expr unit = offsets / number(sum, max(grid[a] - aligns, 1));
    sum = sum + column(count - 1 - a) * broadcast(unit, shape, {1 + a});
  }
  return sum;
}

Taps point_taps(Expr at, const Filter& filter) {
  const Expr fraction = select(is_infinite(at), 0, at - floor(at));
  Taps taps;
  for (int tap = 1 - filter.radius(); tap <= filter.radius(); ++tap)
    taps.push_back({floor(at) + tap, filter.weight(tap - fraction)});
  return taps;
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

Expr pixels_at(Expr pixels, const Exprs& positions) {
  const int rank = positions[0].rank();
  const Shape shape = join(positions[0].shape(), {pixels.shape().back()});
  graph::Gather pixel = {join(IndexMap(positions.size()), {axis(rank)})};
  Exprs starts;
  for (int a = 0; a < std::ssize(positions); ++a) {
    pixel.starts.push_back({a, pixels.size(a) - 1});
    starts.push_back(unreduce(positions[a].to(kI32), shape, {rank}));
  }
  return gather(pixels, pixel, starts, shape);
}

Exprs weighted_pixels(Expr pixels, Expr images, const std::vector<Taps>& taps) {
  Exprs terms;
  const std::function<void(const Exprs&, Expr)> choose = [&](const Exprs& positions, Expr weight) {
    if (positions.size() > taps.size()) {
      const Expr values = pixels_at(pixels, positions);
      return terms.push_back(values * unreduce(stored(weight), values.shape(), {images.rank()}));
    }
    for (const Tap& tap : taps[positions.size() - 1])
      choose(join(positions, {tap.position}), weight * tap.weight);
  };
  choose({images}, 1);
  return terms;
}

}  // namespace tenon::importing
