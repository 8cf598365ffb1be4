#include "lower/nest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "graph/indexing.h"

namespace tenon::lower {
namespace {

using graph::estimate;
using graph::kPanelWidth;

// A longer axis wastes little on its last vector, and merging it would only obscure its indices.
constexpr int64_t kLongAxis = 256;
// With this many tiles to be had further out, an axis of unknown size is left whole.
constexpr double kEnoughTiles = 32;
// Two registers to a step, unless a point does more than this.
constexpr double kLightWork = 48;
// The side of a transposed block that stays in cache.
constexpr int64_t kStripLength = 64;
// Each row is code of its own, so this is for light stencils that share enough.
constexpr int kJammedRows = 4;
constexpr int64_t kFewestSharedReads = 3;
constexpr double kHeaviestStencil = 128;

int lanes_for(const Dim& size, int most) {
  const int64_t needed = std::clamp<int64_t>(size.constant().value_or(most), 1, most);
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(needed)));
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

Nest::Nest(const Shape& domain) : domain_(domain) {
  for (const int a : graph::long_axes(domain)) levels_.push_back({{a}, domain[a]});
}

Nest::Nest(const Accesses& accesses, const Axes& axes, const Axes& ordered)
    : domain_(accesses.domain()) {
  for (const int a : std::views::reverse(axes)) {
    if (domain_[a] == 1) continue;
    const bool is_ordered = std::ranges::count(ordered, a) > 0;
    Level* inner = levels_.empty() ? nullptr : &levels_.back();
    const int64_t size = inner ? inner->size.constant().value_or(0) : 0;
    if (size > 0 && size < kLongAxis && !is_ordered && !inner->is_ordered &&
        accesses.continues(a, inner->axes.back(), size)) {
      inner->axes.insert(inner->axes.begin(), a);
      inner->size = domain_[a] * size;
    } else {
      levels_.push_back({{a}, domain_[a], is_ordered});
    }
  }
  std::ranges::reverse(levels_);
}

std::optional<Nest::Choice> Nest::best_vector_level(const Accesses& accesses) const {
  std::optional<Choice> best;
  for (size_t i = 0; i < levels_.size(); ++i) {
    if (levels_[i].is_ordered) continue;
    const double size = std::max(1.0, estimate(levels_[i].size));
    const double work =
        accesses.vector_work(levels_[i].axes.back(), size / std::ceil(size / accesses.lanes()));
    // An inner level keeps to the order of memory, which is worth a few idle lanes.
    if (!best || work <= best->work * 1.25) best = {i, work};
  }
  return best;
}

void Nest::vectorize(size_t level, int lanes) {
  levels_[level].lanes = lanes_for(levels_[level].size, lanes);
}

void Nest::vectorize(const Accesses& accesses) {
  const std::optional<Choice> best = best_vector_level(accesses);
  if (!best) return;
  const auto chosen = levels_.begin() + static_cast<std::ptrdiff_t>(best->level);
  const auto crossing = std::find_if(levels_.begin(), chosen, [&](const Level& level) {
    return !level.is_ordered && estimate(level.size) >= kPanelWidth &&
           accesses.is_transposed(level.axes.back(), chosen->axes.back());
  });
  const bool is_blocked = crossing != chosen && estimate(chosen->size) > kStripLength;
  vectorize(best->level, accesses.lanes() * (accesses.work() <= kLightWork && !is_blocked ? 2 : 1));
  if (!is_blocked) return;
  // Each cache line that a vector's lanes touch is used up before the next vector.
  crossing->is_strip = true;
  std::rotate(crossing, crossing + 1, chosen + 1);
}

void Nest::unroll_and_jam_rows(const Accesses& accesses) {
  if (levels_.size() < 2 || levels_.back().lanes == 1 || accesses.work() > kHeaviestStencil) return;
  Level &rows = levels_.end()[-2], &row = levels_.back();
  if (rows.axes.size() > 1 || rows.is_ordered || estimate(rows.size) < 2 * kJammedRows ||
      accesses.shared_reads(rows.axes[0]) < kFewestSharedReads) {
    return;
  }
  rows.jam_factor = kJammedRows;
  row.lanes = std::min(row.lanes, accesses.lanes());
}

Axes Nest::axes() const {
  Axes all;
  for (const Level& level : levels_) all = join(std::move(all), level.axes);
  return all;
}

int Nest::lanes() const {
  int lanes = 1;
  for (const Level& level : levels_) lanes *= level.lanes;
  return lanes;
}

Dim Nest::steps() const {
  Dim steps = 1;
  for (const Level& level : levels_) steps = steps * level.steps();
  return steps;
}

Dim Nest::divide(double work_per_point) {
  double work = std::max(1.0, work_per_point) * lanes();
  double outer_steps = 1;
  for (const Level& level : levels_) {
    work *= level.jam_factor;
    (level.is_ordered ? work : outer_steps) *= std::max(1.0, estimate(level.steps()));
  }

  Dim tiles = 1;
  for (Level& level : std::views::reverse(levels_)) {
    if (level.is_ordered) continue;
    const double steps = std::max(1.0, estimate(level.steps()));
    outer_steps /= steps;
    const bool is_known = level.size.is_constant();
    if (steps == 1 && is_known) continue;
    if (level.is_strip) {
      level.steps_per_tile = kStripLength;
      tiles = tiles * level.tiles();
      work *= std::min<double>(steps, kStripLength);
      continue;
    }
    if (work * steps <= kTileWork && (is_known || outer_steps >= kEnoughTiles)) {
      work *= steps;
      continue;
    }
    const double wanted = std::ceil(kTileWork / work);
    level.steps_per_tile =
        static_cast<int64_t>(is_known ? std::ceil(steps / std::ceil(steps / wanted)) : wanted);
    tiles = tiles * level.tiles();
    work = kTileWork;
  }
  return tiles;
}

void Nest::run_levels(Kernel& k, size_t depth, const Index& tile, Index point,
                      const PointBody& body) const {
  if (depth == levels_.size()) return body(point);
  const Level& level = levels_[depth];
  const auto descend = [&](const Dim& at, const PointBody& inner) {
    place(point, level.axes, delinearize(at, pick(domain_, level.axes)));
    run_levels(k, depth + 1, tile, point, inner);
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
  if (level.tiles() == 1) return for_each_vector(k, size, level.lanes, take);
  if (level.steps_per_tile == 1 && level.lanes == 1) return take(tile[depth]);
  for_each_vector(k, size, level.lanes, take,
                  {{tile[depth] * level.steps_per_tile, level.steps_per_tile}});
}

void Nest::run(Kernel& k, const Index& origin, const PointBody& body) const {
  run_levels(k, 0, {}, origin, body);
}

void Nest::run_tile(Kernel& k, const Dim& tile, const PointBody& body) const {
  Shape tiles;
  std::vector<Dim> is_not_empty;
  for (const Level& level : levels_) {
    tiles.push_back(level.tiles());
    is_not_empty.push_back(level.size - 1);
  }
  k.guard(is_not_empty,
          [&] { run_levels(k, 0, delinearize(tile, tiles), Index(domain_.size()), body); });
}

void Nest::run_in_parallel(Kernel& k, double work_per_point, const PointBody& body) {
  run_tile(k, k.split_into_tiles(divide(work_per_point)), body);
}

}  // namespace tenon::lower
