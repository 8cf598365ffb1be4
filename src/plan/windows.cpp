#include "plan/windows.h"

#include <algorithm>

#include "plan/cost_model.h"

namespace tenon::plan {
namespace {

// Their totals, a row of weights and a few inputs fit in 16 registers.
constexpr int64_t kMostSideBySide = 7;
constexpr int64_t kUsualSideBySide = 4;
// More taps than these are loops, which keeps the code small.
constexpr int64_t kMostUnrolledRows = 3;
constexpr int64_t kLongestUnrolledRow = 11;
// Packing floats into bytes, or looking those up, takes as long for fewer.
constexpr int kBytesFinishedTogether = 16;

// A count that divides the row saves the code for what is left over. It is a multiple of `period`.
int64_t side_by_side(const Dim& width, int64_t period = 1) {
  for (int64_t count = kMostSideBySide; width.is_constant() && count >= kUsualSideBySide; --count) {
    if (width.offset() % count == 0 && count % period == 0) return count;
  }
  const int64_t usual =
      period <= kMostSideBySide ? round_up(kUsualSideBySide, period) : kUsualSideBySide;
  return std::clamp<int64_t>(width.constant().value_or(usual), 1, usual);
}

}  // namespace

WindowsPlan plan_windows(const WindowsProblem& problem, const Target& target) {
  const auto& [shape, across, channels, taps, element, spacing, makes_bytes] = problem;
  const bool has_short_rows = taps.back().constant().value_or(INT64_MAX) <= kLongestUnrolledRow;
  const std::optional<int64_t> rows = element_count({taps.begin(), taps.end() - 1}).constant();
  WindowsPlan plan = {
      .side_by_side = side_by_side(shape[across], spacing),
      .lanes = native_lanes(target, element),
      .unrolled_taps =
          has_short_rows ? std::max<int64_t>(1, taps.back().offset()) : side_by_side(taps.back()),
      .unrolls_rows = has_short_rows && rows.value_or(INT64_MAX) <= kMostUnrolledRows,
      .prefetches = has_short_rows && rows};
  if (makes_bytes && element.bits > 8) {
    plan.finishing_lanes = std::max(plan.lanes, kBytesFinishedTogether);
    plan.prefetches = false;  // each vector would ask for a fraction of a cache line
    plan.overlaps_last_group = spacing == 1 && mod(shape[across], plan.side_by_side) != 0;
    if (plan.overlaps_last_group)
      plan.side_by_side = round_up(even_share(shape[across], kMostSideBySide), 1);
  }
  Shape groups = shape;
  groups[across] = ceil_div(shape[across], plan.side_by_side);
  groups[channels] = 1;
  plan.groups = Nest(groups, estimate_count(join(taps, {plan.side_by_side, shape[channels], 2})));
  return plan;
}

}  // namespace tenon::plan
