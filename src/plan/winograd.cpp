#include "plan/winograd.h"

#include <algorithm>
#include <cmath>

namespace tenon::plan {
namespace {

// The transformed inputs of a block stay in the second-level cache, while the weights stream past.
constexpr double kTransformedShare = 0.375;
// Fewer would wait for the weights.
constexpr double kFewestBlockTiles = 18;
constexpr double kMostBlockTiles = 48;
// Blocks that follow each other find the weights in cache, so they can be smaller.
constexpr int64_t kFewestSharedTiles = 12;
// Each block of columns transforms its inputs again, which is then a twentieth of its work.
constexpr int64_t kWinogradPanels = 4;
// Of a kernel that is transformed in the call.
constexpr double kFewestTaskTiles = 96;
constexpr double kMostTaskTiles = 512;

int64_t choose_block_tiles(const WinogradProblem& problem, const Target& target, int rows) {
  const double fitting = fitting_second_cache(target, kF32, kTransformedShare) /
                         static_cast<double>(problem.side * problem.side * problem.channels);
  const double tiles = std::floor(std::clamp(fitting, kFewestBlockTiles, kMostBlockTiles));
  return std::clamp<int64_t>(problem.tiles.constant().value_or(INT64_MAX), 1,
                             round_up(tiles, rows));
}

// Transforming a kernel costs what a few tiles do, so a task takes many blocks of them, unless that
// would leave threads idle.
int64_t choose_task_blocks(const Dim& tiles, const Dim& column_blocks, int64_t block_tiles) {
  const double all = estimate(tiles * column_blocks);
  const double share =
      std::clamp(2 * all / kManyTasks, std::min(kFewestTaskTiles, all / kFewTasks), kMostTaskTiles);
  const Dim most = ceil_div(static_cast<int64_t>(share) + 1, block_tiles);
  const Dim blocks = max(1, ceil_div(tiles, block_tiles));
  return ceil_div(blocks, ceil_div(blocks, most)).constant().value_or(most.offset());
}

// Fewer tiles read the weights more often, and fewer panels transform the inputs more often.
void make_many_tasks(double tiles, int64_t panels, const Target& target, WinogradPlan& plan) {
  const auto has_enough = [&] {
    return std::ceil(tiles / static_cast<double>(plan.block_tiles)) *
               estimate(ceil_div(panels, plan.block_panels)) >=
           kManyTasks;
  };
  const int rows = plan.tiles[0].rows;
  while (!has_enough() && plan.block_tiles - rows >= kFewestSharedTiles) plan.block_tiles -= rows;
  if (tiles * static_cast<double>(panels) < kManyTasks * kFewestSharedTiles / 2) return;
  while (!has_enough() && plan.block_panels > target.matmul_tiles[0].panels) {
    plan.block_panels /= 2;
    if (plan.tiles[0].panels > plan.block_panels)
      plan.tiles = fit_tiles(target.matmul_tiles, kF32, plan.block_panels);
  }
}

}  // namespace

WinogradPlan plan_winograd(const WinogradProblem& problem, const Target& target) {
  const int64_t panels = problem.outputs / kPanelWidth;
  const RegisterTiles offered =
      tiles_to_cover(target, kWinogradPanels, panels % kWinogradPanels == 0 ? kWinogradPanels : 0);
  WinogradPlan plan = {
      .tiles = fit_tiles(offered, kF32, std::min<int64_t>(panels, offered[0].panels)),
      .block_panels = kWinogradPanels};
  plan.block_tiles = choose_block_tiles(problem, target, plan.tiles[0].rows);
  const int64_t area = problem.side * problem.side;  // by which even a small image is a long input
  if (!problem.transforms_kernel)
    make_many_tasks(likely_count(problem.tiles * area) / static_cast<double>(area), panels, target,
                    plan);
  const Dim column_blocks = ceil_div(panels, plan.block_panels);
  if (problem.transforms_kernel)
    plan.task_blocks = choose_task_blocks(problem.tiles, column_blocks, plan.block_tiles);
  plan.tasks =
      Nest({column_blocks, ceil_div(ceil_div(problem.tiles, plan.block_tiles), plan.task_blocks)},
           kTaskWork);
  return plan;
}

// The sums and both transformed blocks fit in the second-level cache.
WinogradGradientPlan plan_winograd_gradient(const Dim& parts, int64_t inputs, int64_t outputs,
                                            const Target& target) {
  constexpr int64_t kWidest = kWinogradPanels * kPanelWidth;
  WinogradGradientPlan plan = {.block_tiles = static_cast<int64_t>(kMostBlockTiles),
                               .block_inputs = round_up(even_share(inputs, kWidest), kPanelWidth),
                               .block_outputs = round_up(even_share(outputs, kWidest), kPanelWidth),
                               .widest_block = kWidest};
  const int64_t panels = plan.block_inputs / kPanelWidth;
  plan.tiles = fit_tiles(tiles_to_cover(target, panels, static_cast<double>(panels)), kF32, panels);
  plan.tasks =
      Nest({parts, ceil_div(outputs, plan.block_outputs), ceil_div(inputs, plan.block_inputs)},
           kTaskWork);
  return plan;
}

}  // namespace tenon::plan
