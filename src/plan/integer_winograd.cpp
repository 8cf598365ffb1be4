#include "plan/integer_winograd.h"

#include <algorithm>
#include <cmath>

namespace tenon::plan {
namespace {

constexpr int64_t kTaps = 9, kPlanes = kIntegerPatch * kIntegerPatch;

// Costs are in multiply-adds of a register, and for the elements that fill one.
// Of a patch of i16, and of a kernel of them: their stores and their arithmetic.
constexpr double kInputTransform = 160, kKernelTransform = 90;
// Of a tile of i32, with its trips through scratch.
constexpr double kOutputTransform = 200;
// The plain product is the simpler kernel, with less to keep in cache.
constexpr double kLeastGain = 1.25;

// Of the second-level cache, for a block's transformed inputs and its sums.
constexpr double kIntegerBlockShare = 0.5;
constexpr int64_t kMostBlockChannels = 128, kMostBlockPanels = 8;

int64_t most_channels(const ProductProblem& product) {
  const auto largest = [](ElementType byte) { return byte.is_signed() ? 128 : 255; };
  const int64_t channels = ((int64_t{1} << (31 - kBitsLostToScale)) - 1) /
                           (kTaps * largest(product.left.element) * largest(product.right.element));
  return std::min(kMostBlockChannels, channels / kPanelWidth * kPanelWidth);
}

// Of one step of one sum.
double cost_of_product(const Factors& factors, const Target& target) {
  return target.find_dot(factors.left, factors.right, kI32, factors.rows)->cost_of_step();
}

}  // namespace

std::optional<IntegerWinogradPlan> plan_integer_winograd(const ProductProblem& product,
                                                         const Dim& tiles, int64_t channels,
                                                         const Target& target) {
  if (product.accumulator != kI32 || channels % kPanelWidth != 0 ||
      !target.find_dot(kI16, kI16, kI32) || !product.columns.is_constant())
    return std::nullopt;
  IntegerWinogradPlan plan = {
      .factors = *choose_factors(target, kI16, kI16, kI32, false),
      .block_channels =
          round_up(even_share(channels, static_cast<double>(most_channels(product))), kPanelWidth)};
  const int64_t panels = ceil_div(product.columns, kPanelWidth).offset();
  plan.tiles = fit_tiles(target.word_tiles, kI32, 1);

  const double count = likely_count(tiles * kPlanes) / kPlanes;
  const auto depth = static_cast<double>(channels),
             width = static_cast<double>(panels * kPanelWidth);
  const double fixed =
      count * width *
      (kPlanes * depth * cost_of_product(plan.factors, target) +
       kOutputTransform * std::ceil(depth / static_cast<double>(plan.block_channels)));
  double least = HUGE_VAL;
  for (int64_t block_panels = 1; block_panels <= std::min(panels, kMostBlockPanels);
       ++block_panels) {
    const int64_t words_of_tile = kPlanes * (plan.block_channels / 2 + kPanelWidth) +
                                  kIntegerTile * kIntegerTile * kPanelWidth * block_panels;
    const double most =
        fitting_second_cache(target, kI32, kIntegerBlockShare) / static_cast<double>(words_of_tile);
    const int rows = plan.tiles[0].rows;
    for (int64_t block = rows; block == rows || static_cast<double>(block) <= most; block += rows) {
      const double down = std::ceil(count / static_cast<double>(block)),
                   across = estimate(ceil_div(panels, block_panels));
      const double transforms =
          (kInputTransform * count * across + kKernelTransform * width * down) * depth / 2;
      // Until the last of a few threads is done.
      const double cost = (fixed + transforms) * (1 + kIdleTasks / (down * across)) *
                          std::max(1.0, kFewTasks / (down * across));
      if (cost >= least) continue;
      least = cost;
      plan.block_tiles = block;
      plan.block_panels = block_panels;
    }
  }
  const double rows_in_tile = graph::estimate_at(product.rows, kLikelyImageSide) /
                              graph::estimate_at(tiles, kLikelyImageSide);
  const Factors direct =
      *choose_factors(target, product.left.element, product.right.element, kI32, false);
  if (kLeastGain * least >
      count * rows_in_tile * width * kTaps * depth * cost_of_product(direct, target))
    return std::nullopt;
  plan.tasks =
      Nest({ceil_div(panels, plan.block_panels), ceil_div(tiles, plan.block_tiles)}, kTaskWork);
  return plan;
}

}  // namespace tenon::plan
