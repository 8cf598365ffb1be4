#include "plan/nest.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

#include "plan/interior.h"

namespace tenon::plan {
namespace {

// A longer axis wastes little on its last vector, and merging it would only obscure its indices.
constexpr int64_t kLongAxis = 256;
// With this many tasks to be had further out, an axis of unknown size is left whole.
constexpr double kEnoughOuterSteps = 32;
// Two registers to a step, unless a point does more than this.
constexpr double kLightWork = 48;
// A long chain of work waits for itself, so a long kernel takes two as well, up to so much code.
constexpr double kHeaviestWork = 1024;
// Four hide more of the wait. They suit work in this range, in a kernel that runs long enough to
// repay compiling them, along an axis whose last step they do not mostly waste.
constexpr double kLeastWorkForFour = 16, kMostWorkForFour = 320;
constexpr double kKernelWorkForFour = 2 * kManyTasks * kTaskWork;
constexpr int64_t kFewestStepsOfFour = 16;
// The side of a transposed block that stays in cache.
constexpr int64_t kStripLength = 64;
// Each row is code of its own, so this is for light stencils that share enough.
constexpr int kJammedRows = 4;
constexpr int64_t kFewestSharedReads = 3;
constexpr double kHeaviestStencil = 128;
// Likewise each vector of a period.
constexpr double kHeaviestPeriod = 512;
constexpr int kLongestPeriod = 7;

int lanes_for(const Dim& size, int most) {
  const int64_t needed = std::clamp<int64_t>(size.constant().value_or(most), 1, most);
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(needed)));
}

// How many registers a step along this level fills with each value.
int registers_to_a_step(const Accesses& accesses, const Nest::Level& level) {
  const double work = accesses.work(), total = work * estimate_count(accesses.domain);
  const int64_t lanes = accesses.lanes();
  const bool is_dense = !accesses.is_indirect && accesses.edges.empty() &&
                        std::ranges::all_of(accesses.positions, [&](const Accesses::Position& at) {
                          const std::optional<Dim> stride =
                              at.offset.stride(axis(level.axes.back()));
                          return stride == 0 || stride == 1;
                        });
  if (is_dense && work >= kLeastWorkForFour && work <= kMostWorkForFour &&
      total >= kKernelWorkForFour && level.size.constant() >= kFewestStepsOfFour * 4 * lanes)
    return 4;
  return work <= kLightWork || (work <= kHeaviestWork && total >= kManyTasks * kTaskWork) ? 2 : 1;
}

}  // namespace

Nest::Nest(Shape shape, double work_per_point) : domain(std::move(shape)) {
  for (const int a : graph::long_axes(domain)) levels.push_back({{a}, domain[a]});
  divide_into_tasks(work_per_point);
}

Nest::Nest(const Accesses& accesses, const Axes& axes, const Axes& ordered)
    : domain(accesses.domain) {
  for (const int a : std::views::reverse(axes)) {
    if (domain[a] == 1) continue;
    const bool is_ordered = std::ranges::count(ordered, a) > 0;
    Level* inner = levels.empty() ? nullptr : &levels.back();
    const int64_t size = inner ? inner->size.constant().value_or(0) : 0;
    if (size > 0 && size < kLongAxis && !is_ordered && !inner->is_ordered &&
        accesses.continues(a, inner->axes.back(), size)) {
      inner->axes.insert(inner->axes.begin(), a);
      inner->size = domain[a] * size;
    } else {
      levels.push_back({{a}, domain[a], is_ordered});
    }
  }
  std::ranges::reverse(levels);
}

std::optional<Nest::Choice> Nest::best_vector_level(const Accesses& accesses) const {
  std::optional<Choice> best;
  for (size_t i = 0; i < levels.size(); ++i) {
    if (levels[i].is_ordered) continue;
    const double size = std::max(1.0, estimate(levels[i].size));
    const double work =
        accesses.vector_work(levels[i].axes.back(), size / std::ceil(size / accesses.lanes()));
    // An inner level keeps to the order of memory, which is worth a few idle lanes.
    if (!best || work <= best->work * 1.25) best = {i, work};
  }
  return best;
}

void Nest::vectorize(size_t level, int lanes) {
  levels[level].lanes = lanes_for(levels[level].size, lanes);
}

void Nest::vectorize(const Accesses& accesses) {
  const std::optional<Choice> best = best_vector_level(accesses);
  if (!best) return;
  const auto chosen = levels.begin() + static_cast<std::ptrdiff_t>(best->level);
  const auto crossing = std::find_if(levels.begin(), chosen, [&](const Level& level) {
    return !level.is_ordered && estimate(level.size) >= kPanelWidth &&
           accesses.is_transposed(level.axes.back(), chosen->axes.back());
  });
  const bool is_blocked = crossing != chosen && estimate(chosen->size) > kStripLength;
  vectorize(best->level,
            accesses.lanes() * (is_blocked ? 1 : registers_to_a_step(accesses, *chosen)));
  if (!is_blocked) return;
  // Each cache line that a vector's lanes touch is used up before the next vector.
  crossing->is_strip = true;
  std::rotate(crossing, crossing + 1, chosen + 1);
}

bool Nest::join_short_rows(const Accesses& accesses) {
  if (levels.size() < 2 || levels.back().is_ordered || levels.end()[-2].is_ordered) return false;
  Level &rows = levels.end()[-2], &row = levels.back();
  const int lanes = accesses.lanes();
  const int64_t length = row.size.constant().value_or(INT32_MAX);
  const int64_t period = length / std::gcd<int64_t>(length, lanes);
  const Symbol across = axis(row.axes.back()), down = axis(rows.axes.back());
  // What is read once for each row, or is the same for all, is a fixed shuffle of one vector. What
  // is read from a plane for each column is one of a few vectors.
  const auto suits = [&](const Accesses::Position& at) {
    const std::optional<Dim> step = at.offset.stride(across), leap = at.offset.stride(down);
    if (step == 1 && leap == length) return true;
    const bool is_planar = leap == 1 && step && step->is_constant() && 2 * length <= lanes;
    return !at.is_write &&
           (is_planar || (step == 0 && (leap == 0 || leap == 1)) || (step == 1 && leap == 0));
  };
  if (length >= 2 * lanes || length % lanes == 0 || period > kLongestPeriod ||
      static_cast<double>(period) * accesses.work() > kHeaviestPeriod ||
      estimate(rows.size) < 2 * lanes || accesses.is_indirect || !accesses.counters.empty() ||
      !std::ranges::all_of(accesses.positions, suits))
    return false;
  rows.axes = join(std::move(rows.axes), row.axes);
  rows.size = rows.size * length;
  rows.lanes = lanes;
  rows.period = static_cast<int>(period);
  levels.pop_back();
  return true;
}

void Nest::unroll_and_jam_rows(const Accesses& accesses) {
  if (levels.size() < 2 || levels.back().lanes == 1 || accesses.work() > kHeaviestStencil) return;
  Level &rows = levels.end()[-2], &row = levels.back();
  if (rows.axes.size() > 1 || rows.is_ordered || estimate(rows.size) < 2 * kJammedRows ||
      accesses.shared_reads(rows.axes[0]) < kFewestSharedReads) {
    return;
  }
  rows.jam_factor = kJammedRows;
  row.lanes = std::min(row.lanes, accesses.lanes());
}

Axes Nest::axes() const {
  Axes all;
  for (const Level& level : levels) all = join(std::move(all), level.axes);
  return all;
}

int Nest::lanes() const {
  int lanes = 1;
  for (const Level& level : levels) lanes *= level.lanes;
  return lanes;
}

Dim Nest::steps() const {
  Dim steps = 1;
  for (const Level& level : levels) steps = steps * level.steps();
  return steps;
}

Dim Nest::tasks() const {
  Dim tasks = 1;
  for (const Level& level : levels) tasks = tasks * level.tasks();
  return tasks;
}

void Nest::divide_into_tasks(double work_per_point) {
  double work = std::max(1.0, work_per_point) * lanes();
  double outer_steps = 1;
  for (const Level& level : levels) {
    work *= level.jam_factor * level.period;
    (level.is_ordered ? work : outer_steps) *= std::max(1.0, estimate(level.steps()));
  }

  for (Level& level : std::views::reverse(levels)) {
    if (level.is_ordered) continue;
    const double steps = std::max(1.0, estimate(level.steps()));
    outer_steps /= steps;
    const bool is_known = level.size.is_constant();
    if (steps == 1 && is_known) continue;
    if (level.is_strip) {
      level.steps_per_task = kStripLength;
      work *= std::min<double>(steps, kStripLength);
      continue;
    }
    if (work * steps <= kTaskWork && (is_known || outer_steps >= kEnoughOuterSteps)) {
      work *= steps;
      continue;
    }
    const double wanted = std::ceil(kTaskWork / work);
    level.steps_per_task =
        static_cast<int64_t>(is_known ? std::ceil(steps / std::ceil(steps / wanted)) : wanted);
    work = kTaskWork;
  }
}

Nest vectorized_map(Accesses accesses, const Axes& ordered) {
  std::vector<Dim> interior = split_off_interior(accesses);
  Nest nest(accesses, graph::long_axes(accesses.domain), ordered);
  nest.interior = std::move(interior);
  if (nest.join_short_rows(accesses)) return nest;
  nest.vectorize(accesses);
  nest.unroll_and_jam_rows(accesses);
  return nest;
}

std::string to_string(const Nest& nest) {
  std::vector<std::string> levels;
  for (const Nest::Level& level : nest.levels) {
    std::string text = fmt::format("d{}: {}", fmt::join(level.axes, " d"), to_string(level.size));
    if (level.is_ordered) text += " in order";
    if (level.lanes > 1) text += fmt::format(" in {} lanes", level.lanes);
    if (level.period > 1) text += fmt::format(" times {}", level.period);
    if (level.jam_factor > 1) text += fmt::format(" jammed by {}", level.jam_factor);
    if (level.tasks() != 1) text += fmt::format(" by {} to a task", level.steps_per_task);
    levels.push_back(std::move(text));
  }
  if (!nest.interior.empty()) levels.emplace_back("with a plain interior");
  return levels.empty() ? "one point" : fmt::to_string(fmt::join(levels, ", "));
}

}  // namespace tenon::plan
