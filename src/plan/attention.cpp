#include "plan/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tenon::plan {
namespace {

// Of the first-level cache, for the rows of keys or values that tiles pass over, at a usual width.
constexpr double kValuesShare = 0.5, kKeysShare = 0.75;
constexpr double kUsualHeadWidth = 64;
// More queries at once would leave fewer keys that none of them sees.
constexpr int64_t kMostQueryPanels = 2;
// A block's queries are the depth of two products. Loading and storing their sums costs as much as
// this many steps.
constexpr double kStepsLostToSums = 8;

// Far more work than merging a part is.
constexpr int64_t kKeysInPart = 512;

int64_t rows_in_cache(const Target& target, double share) {
  return static_cast<int64_t>(fitting_first_cache(target, kF32, share) / kUsualHeadWidth);
}

// No taller than the number of tiles calls for.
RegisterTile evened(RegisterTile tile, const Dim& rows) {
  return {static_cast<int>(std::ceil(even_share(rows, tile.rows))), tile.panels};
}

int64_t choose_query_block(const Dim& queries) {
  const auto cost = [&](int64_t block) {
    const auto size = static_cast<double>(block);
    return std::ceil(estimate(queries) / size) * (size + kStepsLostToSums);
  };
  return std::ranges::min({4 * kPanelWidth, 3 * kPanelWidth, 2 * kPanelWidth, kPanelWidth}, {},
                          cost);
}

void split_keys(const AttentionProblem& problem, AttentionPlan& plan) {
  const int64_t most_queries = plan.in_lanes.back().lanes - 1;
  std::vector<Dim> conditions = {most_queries - problem.queries, problem.keys - 2 * kKeysInPart};
  const auto fails = [](const Dim& each) { return each.constant().value_or(0) < 0; };
  if (problem.queries == problem.keys || std::ranges::any_of(conditions, fails) ||
      element_count(problem.heads).constant().value_or(0) >= static_cast<int64_t>(kManyTasks))
    return;
  std::erase_if(conditions, [](const Dim& each) { return each.is_constant(); });
  if (conditions.empty()) plan.steps.clear();
  if (problem.has_mask) plan.steps.push_back(AttentionPlan::FindVisibleKeys);
  plan.steps = join(plan.steps, {AttentionPlan::AttendToParts, AttentionPlan::MergeParts});
  const Shape queries = join(problem.heads, {min(problem.queries, most_queries)});
  plan.split = {conditions, kKeysInPart,
                Nest(join(queries, {ceil_div(problem.keys, kKeysInPart)}), kTaskWork),
                Nest(queries, estimate(problem.keys + problem.width))};
}

}  // namespace

AttentionPlan plan_attention(const AttentionProblem& problem, const Target& target) {
  const auto& [heads, queries, keys, depth, width, accumulator, has_mask] = problem;
  const int lanes = native_lanes(target, accumulator);
  AttentionPlan plan = {.values_at_once = rows_in_cache(target, kValuesShare),
                        .lanes_along_sum = 2 * lanes,
                        .most_lanes_across = 2 * kTotalsInFlight * lanes};
  for (int64_t panels = kMostQueryPanels; panels > 0;) {
    const RegisterTile tile = fit_tiles(target.matmul_tiles, accumulator, panels)[0];
    plan.in_lanes.push_back(
        {static_cast<int>(tile.panels * kPanelWidth), tile, evened(tile, width)});
    panels = tile.panels / 2;
  }
  const int group = plan.in_lanes[0].lanes;
  plan.groups = Nest(join(heads, {ceil_div(queries, group)}),
                     estimate_count({min(queries + 3, group), keys, depth + width}));
  split_keys(problem, plan);
  return plan;
}

AttentionGradientPlan plan_attention_gradient(const AttentionProblem& problem,
                                              const Target& target) {
  const auto& [heads, queries, keys, depth, width, accumulator, has_mask] = problem;
  const auto tiles_for = [&](const Dim& columns) {
    const int64_t panels = ceil_div(columns, kPanelWidth).constant().value_or(1);
    return fit_tiles(tiles_to_cover(target, panels, HUGE_VAL), problem.accumulator, panels);
  };
  AttentionGradientPlan plan = {.heads = Nest(heads, 5 * estimate_count({queries, keys, depth})),
                                .block = choose_query_block(queries),
                                .by_depth = tiles_for(depth),
                                .by_width = tiles_for(width),
                                .keys_at_once = rows_in_cache(target, kKeysShare)};
  plan.by_query = tiles_for(plan.block);
  plan.key_step =
      std::lcm(plan.by_query[0].rows, std::lcm(plan.by_depth[0].rows, plan.by_width[0].rows));
  return plan;
}

}  // namespace tenon::plan
