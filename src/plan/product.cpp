#include "plan/product.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "plan/product_readings.h"
#include "support/remarks.h"

namespace tenon::plan {
namespace {

using Operand = ProductProblem::Operand;

// Of the second-level cache, for a block of the left operand.
constexpr double kLeftBlockShare = 0.25;
constexpr double kFewestBlockRows = 24;
// A pass of few rows reads so many panels at once.
constexpr int kMostStreams = 6;
// How far ahead, in steps of depth, it asks for the right operand.
constexpr int64_t kPrefetchDistance = 16;
// Such a pass waits for memory anyway, so it can afford short runs. Their sum is most accurate if
// they are about as many as they are long. A single row waits the most.
constexpr int64_t kShortestRun = 64;
constexpr int64_t kShortestRunOfOneRow = 32;
// Few rows read a large row-major matrix in wide, shallow bands, which cross fewer pages than one
// deep strip does, and stay in cache from one tile to the next.
constexpr double kWidestBand = 24;  // in panels
constexpr int64_t kBandDepth = 16;

// Adding up the lanes takes much of the time of a short one, which pays only for a row or two.
constexpr double kShortestDotProduct = 32, kLongDotProduct = 128;
// With more, the right operand is better copied into panels.
constexpr int64_t kMostRowsOfDotProducts = 16, kMostRowsOfShortDotProducts = 2;
// Of a tile of them, in either direction. Each of its columns is a stream from memory.
constexpr int64_t kMostDotProductsAcross = 4;

// Threads share out the work evenly if there are this many blocks.
constexpr double kEnoughBlocks = 16;
constexpr double kMostGroups = 4;
constexpr int64_t kNarrowestGroup = 2;
// The right operand of a shallow product takes half of the second-level cache. Its epilogue is
// written out for each row of each tile.
constexpr double kShallowOperandShare = 0.5;
constexpr double kLightEpilogue = 16;
// Each line leaves rows over for slower tiles.
constexpr int kFewestTilesInLine = 8;

// Copying an element into words costs what so many products do: on the left, and on the right.
constexpr double kLeftWordCopy = 2, kRightWordCopy = 3;
constexpr double kLeftWordProducer = 16;  // where it is rounded to a byte first
constexpr int64_t kHeightsToTry = 9;      // each three quarters of the one before
constexpr int64_t kWidestWordBlock = 16;  // in panels
constexpr double kFewestRowsOfShallowCopy = 96;

class ProductPlanner {
 public:
  ProductPlanner(const ProductProblem& problem, const Target& target)
      : problem_(problem),
        target_(target),
        panels_(problem.band_panels ? *problem.band_panels
                                    : ceil_div(problem.columns, kPanelWidth)),
        has_few_rows_(problem.most_rows <= kFewRows),
        has_one_row_(problem.most_rows <= 1) {
    plan_.finds_range = problem.finds_range;
    choose_arithmetic(problem, target, plan_);
    is_plain_ = plan_.arithmetic == ProductPlan::Plain;
    has_words_ = plan_.arithmetic == ProductPlan::Words;
  }

  ProductPlan run() && {
    choose_tiles();
    choose_readings(problem_, target_, plan_);
    choose_lines();
    if (is_shallow()) {
      choose_shallow_blocks();
    } else {
      choose_blocks();
      choose_prefetch();
      choose_dot_products();
    }
    divide_into_tasks();
    choose_for_few_rows();
    explain();
    return std::move(plan_);
  }

 private:
  static bool copies_right(const ProductPlan& plan) {
    return plan.right != ProductPlan::InPlace || plan.interleaves_right;
  }

  bool may_have_one_row() const {
    return !problem_.rows.is_constant() && problem_.rows.content() == 1;
  }

  // A step of a decoder would spend its time on storing the widened weights.
  void choose_for_few_rows() {
    if (!may_have_one_row() || !problem_.rows.is_polynomial() || has_few_rows_ ||
        !copies_right(plan_) || !problem_.right_has_panels || problem_.even_steps ||
        problem_.band_panels || plan_.finish == ProductPlan::FromRegisters)
      return;
    ProductProblem fewer = problem_;
    fewer.most_rows = kFewUnknownRows;
    fewer.finds_range = false;
    ProductPlan plan = ProductPlanner(fewer, target_).run();
    if (copies_right(plan)) return;
    std::erase_if(plan.tiles, [](RegisterTile tile) { return tile.rows > kFewUnknownRows; });
    for (RegisterTile& tile : plan.tiles)
      tile.panels = static_cast<int>(std::gcd(tile.panels, plan_.block_panels));
    plan.block_rows = round_up(kFewUnknownRows, plan.tiles[0].rows);
    plan.block_panels = plan_.block_panels;
    plan.finish = ProductPlan::ByBlock;
    plan.blocks = {};
    plan_.for_few_rows = std::make_shared<ProductPlan>(std::move(plan));
  }

  void explain() const {
    const Shape sizes = {problem_.batches, problem_.rows, problem_.columns, problem_.depth};
    if (!is_worth_a_remark(estimate_count(sizes))) return;
    const auto is_gathered = [](const Operand& operand) {
      return operand.source == Operand::Stored && operand.depth_stride != 1 &&
             operand.free_stride != 1;
    };
    const auto is_byte = [](const Operand& operand) {
      return operand.element.is_integer() && operand.element.bits == 8;
    };
    if (is_gathered(problem_.right) || (is_gathered(problem_.left) && !problem_.even_steps)) {
      remark(problem_.location, "an operand of this product is gathered an element at a time",
             "lay out each operand with its summed axis, or its other one, last and without gaps");
    }
    if (2 * problem_.columns.constant().value_or(kPanelWidth) < plan_.tile_lanes) {
      remark(problem_.location,
             fmt::format("this product's {} columns leave most of {} lanes idle",
                         to_string(problem_.columns), plan_.tile_lanes),
             "multiply by several such matrices at once");
    }
    if (is_plain_ && is_byte(problem_.left) && is_byte(problem_.right)) {
      remark(problem_.location, "this product's bytes are widened before they are multiplied",
             "sum them in 32-bit integers, on a native target");
    }
  }

  void divide_into_tasks() {
    const double height = std::min(static_cast<double>(plan_.block_rows), estimate(problem_.rows));
    plan_.blocks = Nest({problem_.batches, ceil_div(problem_.rows, plan_.block_rows),
                         ceil_div(problem_.columns, plan_.block_columns())},
                        height * estimate(problem_.depth * plan_.block_columns()));
  }

  // Finding a row's place in the image takes divisions, which a shallow tile does not hide.
  void choose_lines() {
    if (!problem_.line || plan_.left != ProductPlan::InPlace || copies_right(plan_) ||
        estimate(problem_.depth) > static_cast<double>(deepest_block()))
      return;
    const Dim line = *problem_.line;
    const int height = plan_.tiles[0].rows;
    const int fewest = line.is_constant() ? kFewestTilesInLine : kFewestTilesInLine / 2;
    plan_.by_lines = estimate(line) >= fewest * height || mod(line, height) == 0;
    if (!plan_.by_lines) return;
    problem_.batches = problem_.lines;
    problem_.rows = line;
  }

  double likely_batches() const { return likely_count(problem_.batches); }

  // Rows that come by the image are whole images.
  int64_t rows_of_even_blocks(double most) const {
    const Dim& rows = problem_.rows;
    const bool is_by_image =
        rows.offset() == 0 && likely_count(rows) == static_cast<double>(rows.content());
    return round_up(even_share(is_by_image ? rows.content() : rows, most), plan_.tiles[0].rows);
  }

  int64_t deepest_block() const { return plan::deepest_block(problem_, target_, plan_); }

  double tallest_block() const {
    const double depth = fitting_first_cache(target_, kF32, kPanelShare) / kPanelWidth;
    const double rows = fitting_second_cache(target_, kF32, kLeftBlockShare) / depth;
    return static_cast<double>(round_up(rows, target_.matmul_tiles[0].rows));
  }

  void choose_tiles() {
    const int64_t most_panels = panels_.constant().value_or(INT32_MAX);
    if (has_one_row_) {
      // Each panel is a stream, and memory serves more of them faster. Narrow elements take more
      // registers.
      const RegisterTile bulk = target_.matmul_tiles[0];
      const int streams = std::min(kMostStreams, bulk.rows * bulk.panels) / (is_plain_ ? 1 : 2);
      plan_.tiles =
          fit_tiles(std::array{RegisterTile{1, streams}}, problem_.accumulator, most_panels);
      return;
    }
    // Wider tiles make fewer blocks, and the threads need several.
    const double row_blocks =
        likely_batches() * std::ceil(likely_count(problem_.rows) / kFewestBlockRows);
    RegisterTiles offered = target_.word_tiles;
    if (is_plain_ || (has_words_ && plan_.factors.is_like_multiply_add())) {
      offered = tiles_to_cover(target_, panels_.constant().value_or(1),
                               row_blocks * estimate(panels_) / kManyTasks);
    }
    // Each plane of a quantized row has sums of its own.
    for (RegisterTile& tile : offered) {
      if (plan_.arithmetic == ProductPlan::Groups)
        tile.rows = std::max(1, tile.rows * 8 / problem_.left.element.bits);
    }
    plan_.tiles = fit_tiles(offered, problem_.accumulator, most_panels);
    // A panel of doubles would leave too few registers for rows.
    if (is_plain_ && problem_.accumulator == kF64 && target_.matmul_tiles[0].panels == 1 &&
        has_half_panels(target_)) {
      plan_.tiles = fit_tiles(target_.matmul_tiles, kF32, most_panels);
      plan_.tile_lanes = kHalfPanel;
    }
    // For rows not yet known every tile is code, so those that two of the next can replace go.
    RegisterTiles& tiles = plan_.tiles;
    if (has_words_ && !has_few_rows_ && !problem_.rows.is_constant() &&
        tiles[0].rows <= kFewUnknownRows + 1)
      tiles = {tiles[0], {1, tiles[0].panels}};
    for (size_t i = 1; !problem_.rows.is_constant() && i + 2 < tiles.size(); ++i) {
      if (tiles[i].rows == 2 * tiles[i + 1].rows) tiles.erase(tiles.begin() + std::ptrdiff_t(i));
    }
  }

  // A block of depth starts at a multiple of this.
  int64_t grain_of_depth() const {
    const int64_t whole = plan_.right == ProductPlan::Decode ? graph::kGroupSize
                          : has_words_                       ? graph::kWordBytes
                                                             : 1;
    return std::lcm(plan_.segment.value_or(kPanelWidth), whole);
  }

  // Whether each block takes a pass over the right's words before its tiles do.
  bool prepares_right() const { return plan_.interleaves_right || plan_.flips_left; }

  // With little depth to each sum, a trip through scratch would cost much of the time.
  bool is_shallow() const {
    const int64_t depth = problem_.depth.constant().value_or(0),
                  columns = problem_.columns.constant().value_or(0);
    const bool is_tiny = columns <= kPanelWidth && estimate(problem_.rows) >= tallest_block();
    const bool can_read =
        has_words_ ? !prepares_right() || likely_batches() * likely_count(problem_.rows) >=
                                              kFewTasks * kFewestRowsOfShallowCopy
                   : is_plain_ && plan_.left == ProductPlan::InPlace &&
                         (plan_.right == ProductPlan::InPlace ||
                          (is_tiny && plan_.right != ProductPlan::Decode));
    return can_read && !has_few_rows_ && depth > 0 && depth <= deepest_block() && columns > 0 &&
           estimate(panels_ * kPanelWidth * depth) <=
               fitting_second_cache(target_, kF32, kShallowOperandShare) &&
           problem_.epilogue_work <= kLightEpilogue;
  }

  void choose_shallow_blocks() {
    plan_.finish = ProductPlan::FromRegisters;
    plan_.block_depth = problem_.depth.offset();
    plan_.block_panels = panels_.offset();
    const int64_t columns = problem_.columns.offset();
    const RegisterTiles narrow = tiles_of_half_panels(target_, problem_.accumulator, columns);
    if (is_plain_ && !narrow.empty() && columns <= plan_.block_columns()) {
      plan_.tiles = narrow;
      plan_.tile_lanes = kHalfPanel;
    }
    const double rows = 2 * kTaskWork / estimate(problem_.depth * plan_.block_columns());
    const double for_threads =
        likely_batches() * likely_count(problem_.rows) / kManyTasks - plan_.tiles[0].rows;
    const double most = problem_.band_panels ? rows : std::clamp(for_threads, rows / 2, rows);
    const double fewest = prepares_right() ? kFewestRowsOfShallowCopy : 0;
    plan_.block_rows =
        round_up(std::min(tallest_block(), std::max(most, fewest)), plan_.tiles[0].rows);
  }

  // A copy of one operand is paid for by a block that reaches far along the other.
  void choose_blocks() {
    int64_t group = 1;
    for (const RegisterTile tile : plan_.tiles) group = std::lcm(group, tile.panels);
    const double tallest = tallest_block() * (copies_right(plan_) ? 2 : 1);
    const double rows = likely_count(problem_.rows), batches = likely_batches();
    const double row_blocks = batches * std::ceil(rows / tallest);
    if (plan_.left == ProductPlan::InPlace && !has_few_rows_ && group > kNarrowestGroup &&
        plan_.tiles[0].panels <= kNarrowestGroup &&
        row_blocks * estimate(panels_) < kEnoughBlocks * static_cast<double>(group)) {
      group = kNarrowestGroup;
      for (RegisterTile& tile : plan_.tiles)
        tile.panels = std::min<int>(tile.panels, kNarrowestGroup);
    }
    const double groups = std::max(1.0, std::ceil(estimate(panels_) / static_cast<double>(group)));
    const double widest = plan_.left == ProductPlan::InPlace ? 1 : std::min(kMostGroups, groups);
    plan_.block_panels =
        group * static_cast<int64_t>(std::clamp(row_blocks * groups / kEnoughBlocks, 1.0, widest));
    const double height =
        std::clamp(rows / std::ceil(kFewTasks / (batches * groups)), kFewestBlockRows, tallest);
    plan_.block_rows = rows_of_even_blocks(height);
    if (problem_.band_panels) {
      plan_.block_panels = *problem_.band_panels;
      for (RegisterTile& tile : plan_.tiles)
        tile.panels = static_cast<int>(std::gcd(tile.panels, plan_.block_panels));
      plan_.block_rows = rows_of_even_blocks(tallest);
    } else if (has_words_ && !has_few_rows_ &&
               (prepares_right() || plan_.left != ProductPlan::InPlace)) {
      balance_copies(rows, tallest, group);
    } else if (!has_few_rows_) {
      make_many_blocks(rows);
    }
    plan_.finish_lanes = native_lanes(target_, problem_.accumulator);
    if ((is_plain_ || has_words_) && has_many_tiles()) plan_.finish = ProductPlan::ByTile;
    if (has_words_ && problem_.epilogue_work > kLightEpilogue) {
      plan_.finish = ProductPlan::ByBlock;
      plan_.finish_lanes = kMostFinishLanes;
    }

    if (is_plain_ && has_few_rows_ && !has_one_row_ && plan_.right == ProductPlan::InPlace &&
        !problem_.right_has_panels &&
        exceeds_caches(target_, estimate(problem_.depth * problem_.columns))) {
      plan_.block_panels = round_up(std::min(estimate(panels_) / kFewTasks, kWidestBand), group);
      plan_.block_depth = kBandDepth;
    } else {
      choose_block_depth();
    }
  }

  // Words multiply so fast that copying them counts, against the threads' wish for small blocks.
  void balance_copies(double rows, double tallest, int64_t group) {
    const double left = problem_.left.source == Operand::Computed ? kLeftWordProducer
                        : plan_.left == ProductPlan::InPlace      ? 0
                                                                  : kLeftWordCopy,
                 right = prepares_right() ? kRightWordCopy : 0,
                 columns = estimate(problem_.columns);
    double least = HUGE_VAL;
    for (int64_t panels = group; panels <= std::max(group, kWidestWordBlock); panels += group) {
      const double across = std::ceil(estimate(panels_) / static_cast<double>(panels));
      for (int64_t step = 0; step < kHeightsToTry; ++step) {
        const double height = std::max(kFewestBlockRows, tallest * std::pow(0.75, step));
        const double down = std::ceil(rows / height);
        const double cost = left * across / columns + right * down / rows +
                            kIdleTasks / (likely_batches() * down * across);
        if (cost >= least) continue;
        least = cost;
        plan_.block_panels = panels;
        plan_.block_rows =
            rows_of_even_blocks(std::max(kFewestBlockRows, down > 1 ? rows / down : height));
      }
    }
  }

  // A block reads its operands in proportion to its sides, so the longer side is cut first.
  void make_many_blocks(double rows) {
    // Rows that may turn out to be one need several streams, and a deep block is read from further.
    const int64_t narrowest = problem_.sums_in_result ? 2 * kNarrowestGroup
                              : may_have_one_row()    ? kNarrowestGroup
                                                      : 1;
    const RegisterTile bulk = plan_.tiles[0];
    const auto blocks = [&](double size, int64_t block) {
      return std::ceil(size / static_cast<double>(block));
    };
    for (double down = blocks(rows, plan_.block_rows);
         likely_batches() * down * blocks(estimate(panels_), plan_.block_panels) < kManyTasks;) {
      const int64_t shorter =
          std::min(round_up(rows / (down + 1), bulk.rows), plan_.block_rows - bulk.rows);
      const int64_t narrower = plan_.block_panels / 2;
      const bool can_shorten = plan_.right == ProductPlan::InPlace && shorter >= kFewestBlockRows;
      const bool can_narrow = plan_.left == ProductPlan::InPlace && narrower >= narrowest &&
                              narrower % bulk.panels == 0;
      if (can_narrow && (!can_shorten || plan_.block_columns() > plan_.block_rows)) {
        plan_.block_panels = narrower;
        for (RegisterTile& tile : plan_.tiles)
          tile.panels = static_cast<int>(std::gcd(tile.panels, narrower));
      } else if (can_shorten) {
        plan_.block_rows = shorter;
        down = blocks(rows, shorter);
      } else {
        return;
      }
    }
  }

  // A pass over the result costs more than reading the right block from the second-level cache.
  double deepest_in_second_cache() const {
    const int64_t row =
        plan_.right == ProductPlan::InPlace ? problem_.right.depth_stride.value_or(0) : 0;
    return fitting_second_cache(target_, problem_.accumulator, kShallowOperandShare) /
           static_cast<double>(std::max(row, plan_.block_columns()));
  }

  void choose_block_depth() {
    // Quantized panels are so small for the work in them that any cache keeps up.
    const bool is_one_pass =
        plan_.arithmetic >= ProductPlan::Groups ||
        (has_few_rows_ && !copies_right(plan_) && problem_.depth.is_constant());
    if (!is_one_pass) {
      // Copied by columns, the left takes a line of the cache for each step, as a panel does.
      const double lines = plan_.left == ProductPlan::CopyByColumns ? 2 : 1;
      const double deepest = problem_.sums_in_result ? deepest_in_second_cache()
                                                     : static_cast<double>(deepest_block()) / lines;
      plan_.block_depth = round_up(even_share(problem_.depth, deepest), grain_of_depth());
      return;
    }
    plan_.block_depth = std::max<int64_t>(1, problem_.depth.offset());
    plan_.streams_panels = problem_.right_has_panels;
    if (is_plain_ && plan_.block_depth > kShortestRun) {
      plan_.run = round_up(std::sqrt(plan_.block_depth),
                           has_one_row_ ? kShortestRunOfOneRow : kShortestRun);
    }
  }

  bool has_many_tiles() const { return plan_.block_rows > 2 * int64_t{plan_.tiles[0].rows}; }

  void choose_prefetch() {
    if (plan_.arithmetic >= ProductPlan::Groups || plan_.right == ProductPlan::Decode) return;
    const Operand& right = problem_.right;
    if (plan_.interleaves_right) {
      if (has_many_tiles() && right.source != Operand::Computed)
        plan_.prefetch = ProductPlan::NextCopy;
      return;
    }
    // The processor follows a stream of whole cache lines better without hints.
    if (!plan_.streams_panels || kPanelWidth * right.element.bytes() < kCacheLine)
      plan_.steps_ahead = kPrefetchDistance * (has_words_ ? graph::kWordBytes : 1);
    if (plan_.right == ProductPlan::InPlace && !has_few_rows_ &&
        estimate(problem_.depth * problem_.columns) <= fitting_first_cache(target_, kF32, 1)) {
      plan_.steps_ahead = 0;
    } else if (has_many_tiles() && problem_.right_has_panels && is_plain_ &&
               right.source == Operand::Stored) {
      plan_.prefetch = ProductPlan::NextPanelByStep;
    } else if (plan_.right == ProductPlan::InPlace) {
      plan_.prefetch = has_many_tiles() ? ProductPlan::NextPanelByTile : ProductPlan::NextSteps;
    } else if (is_plain_ && !has_few_rows_ && (right.depth_stride == 1 || right.free_stride == 1)) {
      plan_.prefetch = ProductPlan::NextCopy;
    }
  }

  void choose_dot_products() {
    if (!is_plain_ || problem_.left.depth_stride != 1 || problem_.right.depth_stride != 1 ||
        estimate(problem_.depth) < kShortestDotProduct)
      return;
    const int64_t most_rows = estimate(problem_.depth) < kLongDotProduct
                                  ? kMostRowsOfShortDotProducts
                                  : kMostRowsOfDotProducts;
    if (problem_.rows.constant().value_or(0) > most_rows) return;
    const auto height = round_up(
        even_share(problem_.rows, static_cast<double>(std::min(most_rows, kMostDotProductsAcross))),
        1);
    const auto width = std::bit_floor(static_cast<uint64_t>(
        std::clamp<int64_t>(registers_for_sums(target_) / height, 1, kMostDotProductsAcross)));
    plan_.dot_products = {most_rows, height, static_cast<int64_t>(width)};
  }

  ProductProblem problem_;
  const Target& target_;
  ProductPlan plan_;
  Dim panels_;
  bool has_few_rows_, has_one_row_;
  bool is_plain_ = true, has_words_ = false;
};

}  // namespace

ProductPlan plan_product(const ProductProblem& problem, const Target& target) {
  return ProductPlanner(problem, target).run();
}

}  // namespace tenon::plan
