#include "plan/rows.h"

#include <algorithm>

#include "plan/splits.h"
#include "support/remarks.h"

namespace tenon::plan {
namespace {

constexpr double kLongColumn = 256;
constexpr double kShortColumn = 32;
// What it costs to combine the lanes of a total.
constexpr double kCrossLaneWork = 8;
// A pass that does more than this for each point hides its additions with fewer totals.
constexpr double kLightPass = 24;
// About a division's. Anything cheaper is made again.
constexpr int kCostWorthKeeping = 12;
// Where each lane takes a row, what they keep of one tensor takes so much of the first-level cache.
constexpr double kKeptRowsShare = 0.25;
// A row that is fetched ahead must wait in the second-level cache, beside the one in use.
constexpr double kPrefetchedRowShare = 0.125;
constexpr int64_t kStepsDownColumns = 8;
// Rows that are reduced side by side share an operand's loads, and are as many streams from memory.
constexpr int kRowsSideBySide = 4;
// Beside the work of a vector whose accesses are all dense.
constexpr double kMostlyGathers = 3;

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
    plan_.passes = problem_.passes;
    plan_.has_last_pass = problem_.has_last_pass;
    if (accesses_.inner.empty()) {
      plan_.rows = vectorized_map(accesses_);
      explain_gathers();
    } else {
      choose_vectors();
      choose_prefetch();
      if (problem_.passes > 0) choose_parts();
    }
    if (plan_.row.tasks() != 1) {
      plan_.merges = plan_.rows;
      plan_.merges->divide_into_tasks(estimate(plan_.parts()));
    } else {
      jam_rows_that_share();
      if (has_room_to_keep_rows()) plan_.cost_worth_keeping = kCostWorthKeeping;
    }
    plan_.rows.divide_into_tasks(accesses_.work() * row_length_ /
                                 std::max(1.0, estimate(plan_.row.tasks())));
    return std::move(plan_);
  }

 private:
  bool is_light() const { return problem_.most_totals == 1 && accesses_.work() <= kLightPass; }

  bool has_room_to_keep_rows() const {
    if (plan_.rows.lanes() == 1) return !exceeds_caches(target_, row_length_);
    return static_shape(pick(accesses_.domain, accesses_.inner)) &&
           row_length_ * plan_.rows.lanes() <= fitting_first_cache(target_, kF32, kKeptRowsShare);
  }

  // Whether it reduces the short columns of one matrix after another.
  bool has_short_columns() const {
    return problem_.passes == 1 && accesses_.inner.size() == 1 && plan_.rows.axes().size() > 1 &&
           row_length_ >= kShortColumn && row_length_ < kLongColumn;
  }

  // Lanes either share a row, or take a row each.
  void choose_vectors() {
    const int lanes = accesses_.lanes() * (is_light() ? kTotalsInFlight : kTotalsInFlight / 2);
    const auto along =
        problem_.can_share_lanes ? plan_.row.best_vector_level(accesses_) : std::nullopt;
    const auto across = plan_.rows.best_vector_level(accesses_);
    const double overhead = kCrossLaneWork * static_cast<double>(problem_.passes) / row_length_;
    if (along && (!across || along->work + overhead <= across->work)) {
      plan_.row.vectorize(along->level, lanes);
    } else if (across) {
      // Each step down a column may miss the cache, so it takes more of the line's neighbours.
      const int factor = row_length_ >= kLongColumn && is_light() ? 2 : 1;
      const bool is_column = row_length_ >= kLongColumn || has_short_columns();
      plan_.rows.vectorize(across->level,
                           is_column ? factor * kTotalsInFlight * accesses_.lanes() : lanes);
    }
  }

  void choose_parts() {
    // A symbolic batch is often one, and that must fill the threads.
    double totals = 1, columns = 1;
    for (const Nest::Level& level : plan_.rows.levels) {
      if (level.lanes > 1) columns = estimate(level.size);
      if (level.lanes == 1) totals *= graph::estimate_at(level.size, 1);
    }
    if (columns > 1) return choose_bands(totals, columns);
    // A row that stays in one thread's cache from pass to pass is best left there.
    const bool is_reread = problem_.passes + problem_.has_last_pass > 1;
    if (is_reread && !exceeds_caches(target_, row_length_)) return;
    if (is_worth_splitting(totals, accesses_.work() * row_length_) && may_split())
      split_into_parts(plan_.row, accesses_.work());
  }

  void choose_bands(double matrices, double columns) {
    const Dim length = element_count(pick(accesses_.domain, accesses_.inner));
    const std::optional<Bands> bands = plan_bands(matrices, length, columns, target_);
    if (!bands || !may_split()) return;
    plan_.row.divide_into_tasks(kTaskWork / static_cast<double>(bands->height));
    plan_.tasks_in_part = bands->in_part;
    plan_.prefetch = RowsPlan::Nothing;  // the processor follows the rows of a band by itself
  }

  void explain_gathers() const {
    const auto level = std::ranges::max_element(plan_.rows.levels, {}, &Nest::Level::lanes);
    if (!is_worth_a_remark(estimate_count(accesses_.domain) * accesses_.work()) ||
        level == plan_.rows.levels.end() || level->axes.size() > 1 || !plan_.rows.interior.empty())
      return;
    const double lanes = accesses_.lanes();
    if (accesses_.vector_work(level->axes[0], lanes) * lanes < kMostlyGathers * accesses_.work())
      return;
    remark(problem_.location, "this kernel spends most of its time moving elements one by one",
           "give its operands and results the same last axis, without gaps");
  }

  bool may_split() const {
    if (problem_.can_share_lanes) return true;
    remark(problem_.location,
           "each total of this reduction is taken in order on one thread, since its combiner may "
           "not be commutative",
           "reduce with one of add, multiply, minimum, maximum, and, or, xor");
    return false;
  }

  // As in a product of a matrix and a vector.
  void jam_rows_that_share() {
    if (problem_.passes != 1 || problem_.has_point_results || !is_light() ||
        plan_.row.lanes() == 1 || plan_.rows.levels.empty() || row_length_ < kLongColumn) {
      return;
    }
    Nest::Level& rows = plan_.rows.levels.back();
    const auto is_shared = [&](const Accesses::Position& at) {
      return graph::depends_on_any({at.offset}, accesses_.inner) &&
             !graph::depends_on_any({at.offset}, rows.axes);
    };
    if (rows.axes.size() > 1 || estimate(rows.size) < kFewTasks * kRowsSideBySide ||
        std::ranges::none_of(accesses_.positions, is_shared)) {
      return;
    }
    rows.jam_factor = kRowsSideBySide;
    for (Nest::Level& level : plan_.row.levels)
      level.lanes = std::min(level.lanes, kTotalsInFlight / 2 * accesses_.lanes());
  }

  void choose_prefetch() {
    if (!exceeds_caches(target_, estimate_count(accesses_.domain))) return;
    if (plan_.rows.lanes() >= kPanelWidth && row_length_ >= kLongColumn) {
      plan_.prefetch = RowsPlan::DownColumns;
      plan_.steps_ahead = kStepsDownColumns;
    } else if (plan_.rows.lanes() >= kPanelWidth && has_short_columns()) {
      plan_.prefetch = RowsPlan::NextMatrix;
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
