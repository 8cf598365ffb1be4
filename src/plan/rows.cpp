#include "plan/rows.h"

#include <algorithm>

namespace tenon::plan {
namespace {

constexpr double kLongColumn = 256;
constexpr double kShortestBand = 32;
// What it costs to combine the lanes of a total.
constexpr double kCrossLaneWork = 8;
// A pass that does more than this for each point hides its additions with fewer totals.
constexpr double kLightPass = 24;
// About a division's. Anything cheaper is made again.
constexpr int kCostWorthKeeping = 12;
// A row that is fetched ahead must wait in the second-level cache, beside the one in use.
constexpr double kPrefetchedRowShare = 0.125;
constexpr int64_t kStepsDownColumns = 8;

class RowsPlanner {
 public:
  RowsPlanner(const RowsProblem& problem, const Target& target)
      : problem_(problem),
        accesses_(problem.accesses),
        target_(target),
        plan_{Nest(accesses_, other_axes(accesses_.domain.size(), accesses_.inner)),
              Nest(accesses_, accesses_.inner)},
        row_length_(std::max(1.0, estimate_count(pick(accesses_.domain, accesses_.inner)))) {}

  RowsPlan run() && {
    if (accesses_.inner.empty()) {
      plan_.rows = vectorized_map(accesses_);
    } else {
      choose_vectors();
      choose_prefetch();
    }
    if (plan_.rows.lanes() == 1 && row_length_ <= fitting_second_cache(target_, kF32, 2))
      plan_.cost_worth_keeping = kCostWorthKeeping;
    plan_.rows.divide_into_tasks(accesses_.work() * row_length_);
    return std::move(plan_);
  }

 private:
  // Whether it sums short columns of a matrix, one band of its rows after another.
  bool is_band() const {
    return problem_.passes == 1 && problem_.is_sum && accesses_.inner.size() == 1 &&
           plan_.rows.axes().size() > 1 && row_length_ >= kShortestBand &&
           row_length_ < kLongColumn;
  }

  // Lanes either share a row, or take a row each.
  void choose_vectors() {
    const bool is_light = problem_.most_totals == 1 && accesses_.work() <= kLightPass;
    const int lanes = accesses_.lanes() * (is_light ? kTotalsInFlight : kTotalsInFlight / 2);
    const auto along =
        problem_.can_share_lanes ? plan_.row.best_vector_level(accesses_) : std::nullopt;
    const auto across = plan_.rows.best_vector_level(accesses_);
    const double overhead = kCrossLaneWork * static_cast<double>(problem_.passes) / row_length_;
    if (along && (!across || along->work + overhead <= across->work)) {
      plan_.row.vectorize(along->level, lanes);
    } else if (across) {
      // Each step of a long column may miss the cache, so it takes more of the line's neighbours.
      const int wide = is_light && row_length_ >= kLongColumn ? 2 * lanes : lanes;
      plan_.rows.vectorize(across->level, is_band() ? kTotalsInFlight * accesses_.lanes() : wide);
    }
  }

  void choose_prefetch() {
    if (!exceeds_caches(target_, estimate_count(accesses_.domain))) return;
    if (plan_.rows.lanes() >= kPanelWidth && row_length_ >= kLongColumn) {
      plan_.prefetch = RowsPlan::DownColumns;
      plan_.steps_ahead = kStepsDownColumns;
    } else if (plan_.rows.lanes() >= kPanelWidth && is_band()) {
      plan_.prefetch = RowsPlan::NextBand;
    } else if (plan_.row.lanes() >= kPanelWidth && problem_.passes > 1 &&
               row_length_ <= fitting_second_cache(target_, kF32, kPrefetchedRowShare)) {
      plan_.prefetch = RowsPlan::NextRow;
    }
  }

  const RowsProblem& problem_;
  const Accesses& accesses_;
  const Target& target_;
  RowsPlan plan_;
  double row_length_;
};

}  // namespace

RowsPlan plan_rows(const RowsProblem& problem, const Target& target) {
  return RowsPlanner(problem, target).run();
}

}  // namespace tenon::plan
