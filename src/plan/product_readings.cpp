#include "plan/product_readings.h"

#include <algorithm>

namespace tenon::plan {
namespace {

using Operand = ProductProblem::Operand;

// Rows this far apart crowd into a few sets of the cache. Copying them apart pays if many panels
// read them, but not for a wide tile, which has few rows and does much with each element.
constexpr int64_t kCrowdedStride = 4096;
constexpr double kPanelsWorthACopy = 64;
constexpr int kWideTilePanels = 3;
// A panel whose rows are no farther apart than this stays in cache as it is.
constexpr int64_t kWidestCompactRow = 4 * kPanelWidth;

class ReadingChooser {
 public:
  ReadingChooser(const ProductProblem& problem, const Target& target, ProductPlan& plan)
      : problem_(problem),
        target_(target),
        plan_(plan),
        has_few_rows_(problem.most_rows <= kFewRows),
        is_plain_(plan.arithmetic == ProductPlan::Plain),
        has_words_(plan.arithmetic == ProductPlan::Words) {}

  void run() {
    plan_.left = reading_of_left();
    plan_.right = reading_of_right();
    if (plan_.left == ProductPlan::CopyByRows) plan_.segment = segment_of_left();
    if (has_words_) choose_words();
    if (!plan_.segment || (has_words_ && !has_whole_words(*plan_.segment))) return;
    plan_.left = ProductPlan::InPlace;
    if (!has_words_ && *plan_.segment < 2 * int64_t{kDepthUnroll})
      plan_.unroll = static_cast<int>(*plan_.segment);
  }

 private:
  Dim panels() const {
    return problem_.band_panels ? *problem_.band_panels : ceil_div(problem_.columns, kPanelWidth);
  }

  bool needs_converting(const Operand& operand) const {
    return !has_words_ && operand.element != problem_.accumulator;
  }

  // AMD's cores convert f16 in pipes that a tile's multiply-adds leave idle.
  bool widens_for_free(const Operand& operand) const {
    return operand.element == kF16 && problem_.accumulator == kF32 && target_.has("f16c") &&
           target_.tune_cpu.starts_with("znver");
  }

  // Whether a tile can read the left's words where they lie, if they are dense for so many steps.
  bool has_whole_words(const Dim& steps) const {
    return problem_.left.element == plan_.factors.left &&
           mod(steps, plan_.factors.interleave()) == 0;
  }

  ProductPlan::Reading reading_of_left() const {
    const Operand& left = problem_.left;
    if (left.source != Operand::Stored) return ProductPlan::CopyByRows;
    if (left.free_stride == 1 && left.depth_stride.value_or(INT64_MAX) <= kWidestCompactRow &&
        is_plain_ && !needs_converting(left))
      return ProductPlan::InPlace;
    if (left.depth_stride != 1)
      return left.free_stride == 1 && is_plain_ ? ProductPlan::CopyByColumns
                                                : ProductPlan::CopyByRows;
    if (has_words_ && !has_whole_words(problem_.depth)) return ProductPlan::CopyByRows;
    const bool is_wide = is_plain_ && plan_.tiles[0].panels >= kWideTilePanels;
    const bool is_read_often =
        estimate(panels()) >= kPanelsWorthACopy && !has_few_rows_ && !is_wide;
    const bool is_crowded =
        left.free_stride && *left.free_stride * left.element.bytes() % kCrowdedStride == 0;
    return needs_converting(left) || (is_crowded && is_read_often) ? ProductPlan::CopyByRows
                                                                   : ProductPlan::InPlace;
  }

  ProductPlan::Reading reading_of_right() const {
    const Operand& right = problem_.right;
    if (right.source == Operand::Interleaved && has_words_) return ProductPlan::InPlace;
    if (right.source == Operand::Coded && !target_.word_tiles.empty())
      return is_plain_ ? ProductPlan::Decode : ProductPlan::InPlace;
    if (right.source != Operand::Stored) return ProductPlan::CopyByRows;
    if (right.free_stride != 1)
      return right.depth_stride == 1 ? ProductPlan::CopyBySquares : ProductPlan::CopyByColumns;
    const bool is_compact = right.depth_stride.value_or(INT64_MAX) <= kWidestCompactRow;
    const bool is_ready = (has_few_rows_ && !has_words_) ||
                          (is_compact && (!needs_converting(right) || widens_for_free(right)));
    return is_ready && problem_.right_fills_panels ? ProductPlan::InPlace : ProductPlan::CopyByRows;
  }

  // The longest equal parts of the even steps that fit a block, unless they are too short.
  std::optional<int64_t> segment_of_left() const {
    if (!problem_.even_steps || needs_converting(problem_.left) || has_few_rows_)
      return std::nullopt;
    const int64_t longest = std::min(*problem_.even_steps, deepest_block(problem_, target_, plan_));
    int64_t part = longest;
    while (*problem_.even_steps % part != 0) --part;
    return 4 * part >= longest ? std::optional(part) : std::nullopt;
  }

  void choose_words() {
    const Operand &left = problem_.left, &right = problem_.right;
    plan_.flips_left = plan_.factors.left.bits == 8 && plan_.factors.left != left.element;
    plan_.right_has_words = right.source == Operand::Interleaved;
    plan_.interleaves_right = !plan_.right_has_words || plan_.factors.right != right.element;
    if (left.source == Operand::Computed) plan_.split_left = ProductPlan::CopyByRows;
    const bool has_dense_rows = left.depth_stride == 1 || left.source == Operand::Computed;
    const Dim dense_steps = plan_.segment ? *plan_.segment : has_dense_rows ? problem_.depth : 1;
    if (plan_.right_has_words && plan_.interleaves_right &&
        mod(dense_steps, graph::kWordBytes) == 0)
      plan_.split_factors = choose_factors_of_split_bytes(target_, left.element, right.element);
  }

  const ProductProblem& problem_;
  const Target& target_;
  ProductPlan& plan_;
  bool has_few_rows_, is_plain_, has_words_;
};

}  // namespace

void choose_arithmetic(const ProductProblem& problem, const Target& target, ProductPlan& plan) {
  const Operand &left = problem.left, &right = problem.right;
  const bool has_few_rows = problem.most_rows <= kFewRows;
  if (target.word_tiles.empty()) return;
  if (left.source == Operand::Quantized && right.source >= Operand::Quantized) {
    plan.arithmetic = ProductPlan::Groups;
    plan.factors = choose_factors_of_groups(target, right.element);
  } else if (right.source == Operand::Coded && has_few_rows) {
    plan.arithmetic = ProductPlan::DecodedGroups;
  }
  if (left.source >= Operand::Quantized || right.source >= Operand::Quantized) return;
  // Floats gain too little to pay for gathering their steps.
  if (problem.accumulator.is_float() && left.source == Operand::Stored && left.depth_stride != 1 &&
      !problem.even_steps)
    return;
  if (const std::optional<Factors> factors =
          choose_factors(target, left.element, right.element, problem.accumulator, has_few_rows)) {
    plan.arithmetic = ProductPlan::Words;
    plan.factors = *factors;
  }
}

int64_t deepest_block(const ProductProblem& problem, const Target& target,
                      const ProductPlan& plan) {
  const ElementType factor = plan.arithmetic == ProductPlan::Words ? plan.factors.right
                             : problem.accumulator.bytes() > 4     ? kF64
                                                                   : kF32;
  return static_cast<int64_t>(fitting_first_cache(target, factor, kPanelShare)) / kPanelWidth;
}

void choose_readings(const ProductProblem& problem, const Target& target, ProductPlan& plan) {
  if (plan.arithmetic != ProductPlan::Groups) ReadingChooser(problem, target, plan).run();
}

}  // namespace tenon::plan
