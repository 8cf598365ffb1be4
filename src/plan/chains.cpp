#include "plan/chains.h"

#include <algorithm>
#include <cmath>

namespace tenon::plan {
namespace {

// A band shares the second-level cache with the rows that it is made from, which each block of
// channels reads again.
constexpr double kBandShare = 0.25;
// In second-level caches. A smaller one waits in the shared cache, at no cost that shows.
constexpr double kSmallestHiddenLayer = 16;
// Each band of an MLP reads all of its weights, which fewer rows would wait for.
constexpr double kFewestBandRows = 24, kMostBandRows = 96;
// Neighbouring bands of windows both make the lines between them: at most this share of a band.
constexpr double kMostRepeatedLines = 1 / 12.0;
// With more depth the product takes the time, and does best in blocks of its own choosing.
constexpr double kDeepestProducer = 256;

double fitting_band(const Target& target) { return fitting_second_cache(target, kF32, kBandShare); }

ProductPlan plan_band(ProductProblem problem, int64_t rows, int64_t panels, const Target& target) {
  problem.rows = rows;
  problem.most_rows = INT64_MAX;
  problem.band_panels = panels;
  ProductPlan plan = plan_product(problem, target);
  plan.blocks = {};
  return plan;
}

}  // namespace

bool chains_into_product(const Dim& rows, const Dim& hidden) {
  const Target usual;
  return hidden.is_constant() &&
         likely_count(rows) * estimate(hidden) >=
             fitting_second_cache(usual, kF32, kSmallestHiddenLayer) &&
         kFewestBandRows * estimate(hidden) <= fitting_band(usual);
}

bool chains_into_windows(const Shape& image, const graph::WindowLines& lines, const Dim& depth) {
  const Target usual;
  const double width = likely_count(image.end()[-2]), fitting = fitting_band(usual) / kPanelWidth;
  const double rows = std::min(fitting, width * likely_count(image.end()[-3]));
  return image.back().constant().value_or(0) >= kPanelWidth &&
         width * static_cast<double>(lines.reach) <= fitting &&
         rows * estimate(depth) <= fitting_second_cache(usual, kF32, 1 - kBandShare) &&
         estimate(depth) <= kDeepestProducer;
}

double lines_in_band(double lines, double repeated) {
  return std::max(lines / kManyTasks, repeated / kMostRepeatedLines);
}

ChainedProductsPlan plan_chained_products(ProductProblem first, ProductProblem second,
                                          const Target& target) {
  const double rows = std::min(fitting_band(target) / estimate(first.columns),
                               likely_count(first.rows) / kManyTasks);
  ChainedProductsPlan plan = {
      .band_rows = round_up(std::clamp(rows, kFewestBandRows, kMostBandRows),
                            2 * int64_t{target.matmul_tiles[0].rows}),
      .row_length = spread(first.columns.offset())};
  plan.bands = Nest({ceil_div(first.rows, plan.band_rows)}, kTaskWork);
  second.left = {ProductProblem::Operand::Stored, second.left.element, 1, plan.row_length};
  for (auto [problem, part] : {std::pair(&first, &plan.first), {&second, &plan.second}}) {
    problem->line.reset();
    const auto panels = static_cast<int64_t>(estimate(ceil_div(problem->columns, kPanelWidth)));
    *part = plan_band(*problem, plan.band_rows, std::max<int64_t>(1, panels), target);
  }
  return plan;
}

ChainedWindowsPlan plan_chained_windows(ProductProblem product, const WindowsProblem& windows,
                                        const Shape& image, const graph::WindowLines& lines,
                                        const Target& target) {
  const Dim& width = image.end()[-2];
  const Dim& height = windows.shape[lines.down];
  const int64_t panels = target.matmul_tiles[0].panels;
  const Shape outer(windows.shape.begin(), windows.shape.begin() + lines.down);
  const Dim blocks = ceil_div(image.back(), panels * kPanelWidth);

  const auto stride = static_cast<double>(lines.stride);
  const double repeated = std::max(0.0, static_cast<double>(lines.reach) - stride);
  const double fitting =
      (fitting_band(target) / estimate(width * panels * kPanelWidth) - repeated) / stride;
  const double wanted =
      lines_in_band(likely_count(element_count(join(outer, {blocks, height}))), repeated / stride);
  ChainedWindowsPlan plan = {
      .band_lines = round_up(even_share(height, std::max(1.0, std::min(fitting, wanted))), 1)};
  plan.bands = Nest(join(outer, {ceil_div(height, plan.band_lines), blocks}), kTaskWork);

  if (product.line != width) product.line.reset();
  const double rows = estimate(width * lines.lines_for(plan.band_lines));
  plan.product = plan_band(product, static_cast<int64_t>(rows), panels, target);
  plan.windows = plan_windows(windows, target);
  plan.windows.groups = {};
  for (int* lanes : {&plan.windows.lanes, &plan.windows.finishing_lanes})
    *lanes = std::min(*lanes, static_cast<int>(panels * kPanelWidth));
  plan.windows.prefetches = false;
  return plan;
}

}  // namespace tenon::plan
