#include "lower/matmul_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "lower/accesses.h"
#include "lower/microkernel.h"

namespace tenon::lower {
namespace {

using graph::estimate;
using graph::kPanelWidth;

// One panel of a block takes half of a 32 KB first-level cache, and the block of the left operand
// a quarter of a 512 KB second-level one.
constexpr int64_t kPanelBytes = 16384;
constexpr int64_t kBlockRows = 132;
// With so few rows the time goes to reading the right operand, which is best done in one pass.
constexpr int64_t kFewRows = 8;
constexpr int kMostStreams = 6;
// Adding up the lanes of a shorter one would take most of its time.
constexpr double kShortestDotProduct = 128;
// Such a pass waits for memory anyway, so it can afford short runs. Their sum is most accurate if
// they are about as many as they are long. A single row waits the most.
constexpr int64_t kShortestRun = 64;
constexpr int64_t kShortestRunOfOneRow = 32;
// Few rows read a large row-major matrix in wide, shallow bands, which cross fewer pages than one
// deep strip does, and stay in cache from one tile to the next.
constexpr double kLargeMatrix = 1 << 18;
constexpr double kWidestBand = 24;  // in panels
constexpr int64_t kBandDepth = 16;
// Threads share out the work evenly if there are this many blocks.
constexpr double kEnoughBlocks = 16;
constexpr double kMostGroups = 4;
constexpr int64_t kNarrowestGroup = 2;
// With fewer blocks than this, they are made shorter.
constexpr double kFewBlocks = 8;
constexpr double kFewestBlockRows = 24;
// Rows this far apart crowd into a few sets of the cache. Copying them apart pays if many panels
// read them, but not for a wide tile, which has few rows and does much with each element.
constexpr int64_t kCrowdedStride = 4096;
constexpr double kPanelsWorthACopy = 64;
constexpr int kWideTilePanels = 3;
// A panel whose rows are no farther apart than this stays in cache as it is.
constexpr int64_t kWidestCompactRow = 4 * kPanelWidth;

// The right operand of a shallow product, in elements, takes half of the second-level cache. Its
// epilogue is written out for each row of each tile. A block does this many multiplications.
constexpr int64_t kLargestShallowOperand = 65536;
constexpr double kLightEpilogue = 16;
constexpr double kShallowBlockWork = 262144;

int64_t round_up(double size, int64_t multiple) {
  return multiple * static_cast<int64_t>(std::ceil(size / static_cast<double>(multiple)));
}

// The size of the fewest equal blocks that are no larger than `most`.
double even_share(const Dim& size, double most) {
  if (!size.is_constant()) return most;
  const double whole = std::max(1.0, estimate(size));
  return whole / std::ceil(whole / most);
}

// A batch of images, or of other long inputs, is often just one, and that must fill the threads.
Dim likely_rows(const Dim& rows) {
  return !rows.is_constant() && rows.offset() == 0 &&
                 static_cast<double>(rows.content()) >= kFewestBlockRows
             ? rows.content()
             : rows;
}

// Wider tiles make fewer blocks, and the threads need several.
std::vector<RegisterTile> choose_tiles(const Target& target, const MatmulOperands& operands) {
  const Dim panels = ceil_div(operands.columns, kPanelWidth);
  const double row_blocks =
      estimate(operands.batches) *
      std::ceil(estimate(likely_rows(operands.rows)) / (2 * kFewestBlockRows));
  return tiles_to_cover(target, panels.constant().value_or(1),
                        row_blocks * estimate(panels) / kFewBlocks);
}

// Looks at where the operands lie, with the axis symbols standing for a place in the product.
class Probe {
 public:
  Probe(Kernel& k, const MatmulOperands& operands, ElementType accumulator)
      : k_(k),
        facts_(k.facts()),
        accumulator_(accumulator),
        left_(origin(operands.left(batch_, row_, step_))),
        right_(origin(operands.right(batch_, step_, Dim(panel_) * kPanelWidth + kLane))),
        arithmetic_(choose_arithmetic()) {
    facts_.assume_axes_within(
        {operands.batches, operands.rows, operands.depth, ceil_div(operands.columns, kPanelWidth)});
    facts_.assume_in_range(kLane, 0, kPanelWidth);
  }

  MatmulPlan::Arithmetic arithmetic() const { return arithmetic_; }

  bool right_has_panels() const {
    return is_stored(right_) && right_->type.layout.kind != graph::Layout::RowMajor;
  }

  bool has_dense_depth() const {
    return arithmetic_ == MatmulPlan::Plain && is_dense(left_, step_) && right_is_dense_in_depth();
  }
  bool right_is_dense_in_depth() const { return is_dense(right_, step_); }
  bool right_is_dense_across() const { return is_dense(right_, kLane); }

  MatmulPlan::Reading reading_of_left(bool is_read_often) const {
    if (arithmetic_ == MatmulPlan::Quantized) return MatmulPlan::InPlace;
    if (!is_stored(left_)) return MatmulPlan::CopyByRows;
    const Address left = address(*left_);
    const std::optional<int64_t> row_stride = stride(left, row_);
    if (stride(left, step_) != 1) {
      const bool by_columns = row_stride == 1 && arithmetic_ == MatmulPlan::Plain;
      return by_columns ? MatmulPlan::CopyByColumns : MatmulPlan::CopyByRows;
    }
    const bool is_crowded =
        row_stride && *row_stride * left_->type.element.bytes() % kCrowdedStride == 0;
    return needs_converting(*left_) || (is_crowded && is_read_often) ? MatmulPlan::CopyByRows
                                                                     : MatmulPlan::InPlace;
  }

  // The windows of a convolution are not a matrix, but their last axes may be evenly spaced.
  std::optional<int64_t> segment_of_left(const MatmulOperands& operands, int64_t most) const {
    if (arithmetic_ != MatmulPlan::Plain || !is_stored(left_) || needs_converting(*left_) ||
        stride(address(*left_), step_)) {
      return std::nullopt;
    }
    const Dim position = k_.position(address(*left_));
    const Symbol within = axis(4);
    for (Shape inner = operands.axes.depth; !inner.empty();) {
      inner.erase(inner.begin());
      const int64_t length = element_count(inner).constant().value_or(0);
      if (length < 2) continue;
      Facts facts = k_.facts();
      facts.assume_in_range(within, 0, length);
      if (!facts.simplify(position.substitute(step_, Dim(step_) * length + within)).stride(within))
        continue;
      int64_t part = std::min(length, most);
      while (length % part != 0) --part;
      return 4 * part >= std::min(length, most) ? std::optional(part) : std::nullopt;
    }
    return std::nullopt;
  }

  MatmulPlan::Reading reading_of_right(bool is_read_once) const {
    if (arithmetic_ == MatmulPlan::Quantized) return MatmulPlan::InPlace;
    if (!is_stored(right_)) return MatmulPlan::CopyByRows;
    const Address right = address(*right_);
    if (stride(right, kLane) != 1) return MatmulPlan::CopyByColumns;
    const bool is_compact = stride(right, step_).value_or(INT64_MAX) <= kWidestCompactRow;
    const bool is_ready = is_read_once || (is_compact && !needs_converting(*right_));
    return is_ready && has_whole_panels(right) ? MatmulPlan::InPlace : MatmulPlan::CopyByRows;
  }

 private:
  using Origin = std::optional<Kernel::Origin>;

  Origin origin(const MatmulOperands::Place& place) const {
    return k_.origin(place.tensor, place.index);
  }
  static bool is_stored(const Origin& origin) { return origin && !origin->type.is_quantized(); }
  static Address address(const Kernel::Origin& origin) {
    return {origin.buffer, origin.type.stored_index(origin.index)};
  }

  MatmulPlan::Arithmetic choose_arithmetic() const {
    if (k_.target.byte_tiles.empty() || !left_ || !right_) return MatmulPlan::Plain;
    const graph::Type& left = left_->type;
    if (left.is_quantized() && left.layout.kind == graph::Layout::RowMajor &&
        right_->type.is_quantized()) {
      return MatmulPlan::Quantized;
    }
    const auto is_byte = [](ElementType element) { return element == kI8 || element == kU8; };
    const bool is_exact = accumulator_ == kI32 || accumulator_ == kU32;
    return is_exact && is_byte(left.element) && is_byte(right_->type.element) ? MatmulPlan::Bytes
                                                                              : MatmulPlan::Plain;
  }

  bool is_dense(const Origin& operand, Symbol along) const {
    return is_stored(operand) && stride(address(*operand), along) == 1;
  }

  bool needs_converting(const Kernel::Origin& origin) const {
    return arithmetic_ == MatmulPlan::Plain && origin.type.element != accumulator_;
  }

  std::optional<int64_t> stride(const Address& address, Symbol along) const {
    const std::optional<Dim> stride =
        k_.position({address.buffer, facts_.simplify(address.index)}).stride(along);
    return stride ? stride->constant() : std::nullopt;
  }

  bool has_whole_panels(const Address& address) const {
    const Shape& shape = k_.function().buffer(address.buffer).shape;
    const Index index = facts_.simplify(address.index);
    for (size_t a = 0; a < shape.size(); ++a) {
      if (index[a].depends_on(kLane) || index[a].depends_on(panel_)) {
        if (!facts_.proves_nonnegative(index[a]) || !facts_.proves_at_most(index[a] + 1, shape[a]))
          return false;
      }
    }
    return true;
  }

  const Symbol batch_ = axis(0), row_ = axis(1), step_ = axis(2), panel_ = axis(3);
  Kernel& k_;
  Facts facts_;
  ElementType accumulator_;
  Origin left_, right_;
  MatmulPlan::Arithmetic arithmetic_;
};

// With little depth to each sum, a trip through scratch would cost much of the time.
bool is_shallow(const Kernel& k, const MatmulOperands& operands, const MatmulPlan& plan,
                int64_t deepest) {
  const int64_t depth = operands.depth.constant().value_or(0),
                columns = operands.columns.constant().value_or(0);
  if (plan.left != MatmulPlan::InPlace || plan.right != MatmulPlan::InPlace || depth == 0 ||
      depth > deepest || columns == 0 || columns % kPanelWidth != 0 ||
      depth * columns > kLargestShallowOperand) {
    return false;
  }
  Accesses epilogue(k, k.fusion.domain);
  for (size_t i = 0; i < k.members.results.size(); ++i)
    epilogue.read(k.members.results[i], k.fusion.outputs[i]);
  return epilogue.work() <= kLightEpilogue;
}

}  // namespace

MatmulOperands::MatmulOperands(Kernel& k, const graph::Op& dot)
    : axes(k.source, dot),
      batches(element_count(axes.batch)),
      rows(element_count(axes.rows)),
      columns(element_count(axes.columns)),
      depth(element_count(axes.depth)),
      dot_(dot) {}

MatmulOperands::Place MatmulOperands::left(const Dim& batch, const Dim& row,
                                           const Dim& step) const {
  return {dot_.operands[0],
          axes.lhs_index(delinearize(batch, axes.batch), delinearize(row, axes.rows),
                         delinearize(step, axes.depth))};
}

MatmulOperands::Place MatmulOperands::right(const Dim& batch, const Dim& step,
                                            const Dim& column) const {
  return {dot_.operands[1],
          axes.rhs_index(delinearize(batch, axes.batch), delinearize(step, axes.depth),
                         delinearize(column, axes.columns))};
}

Index MatmulOperands::result_index(const Dim& batch, const Dim& row, const Dim& column) const {
  return join(join(delinearize(batch, axes.batch), delinearize(row, axes.rows)),
              delinearize(column, axes.columns));
}

MatmulPlan plan_matmul(Kernel& k, const MatmulOperands& operands, ElementType accumulator) {
  const Dim panels = ceil_div(operands.columns, kPanelWidth);
  const bool has_few_rows = k.facts().proves_at_most(operands.rows, kFewRows);
  const bool has_one_row = k.facts().proves_at_most(operands.rows, 1);
  const Probe probe(k, operands, accumulator);
  const bool is_plain = probe.arithmetic() == MatmulPlan::Plain;
  const std::vector<RegisterTile> tiles =
      register_tiles(is_plain ? choose_tiles(k.target, operands) : k.target.byte_tiles, accumulator,
                     panels.constant().value_or(INT32_MAX));
  const bool is_wide = is_plain && tiles[0].panels >= kWideTilePanels;
  const bool reads_left_often = estimate(panels) >= kPanelsWorthACopy && !has_few_rows && !is_wide;
  MatmulPlan plan = {
      .arithmetic = probe.arithmetic(),
      .left = probe.reading_of_left(reads_left_often),
      .right = probe.reading_of_right(has_few_rows),
      .tiles = tiles,
      .right_has_panels = probe.right_has_panels(),
      .has_dense_depth = probe.has_dense_depth() && estimate(operands.depth) >= kShortestDotProduct,
      .right_is_dense_in_depth = probe.right_is_dense_in_depth()};
  plan.prefetches_right =
      is_plain && !has_few_rows && (plan.right_is_dense_in_depth || probe.right_is_dense_across());

  const int64_t deepest =
      kPanelBytes / kPanelWidth / (is_plain ? std::max<int64_t>(4, accumulator.bytes()) : 1);
  if (plan.left == MatmulPlan::CopyByRows && !has_few_rows)
    plan.segment = probe.segment_of_left(operands, deepest);
  if (plan.segment) plan.left = MatmulPlan::InPlace;

  if (has_one_row) {
    // Each panel is a stream, and memory serves more of them faster. Bytes have two sums to a lane.
    const RegisterTile bulk = k.target.matmul_tiles[0];
    const int streams = std::min(kMostStreams, bulk.rows * bulk.panels) / (is_plain ? 1 : 2);
    plan.tiles = register_tiles(std::array{RegisterTile{1, streams}}, accumulator,
                                panels.constant().value_or(INT32_MAX));
  }

  // For rows not yet known every tile is code, so those that two of the next can replace go.
  for (size_t i = 1; !operands.rows.is_constant() && i + 2 < plan.tiles.size(); ++i) {
    if (plan.tiles[i].rows == 2 * plan.tiles[i + 1].rows)
      plan.tiles.erase(plan.tiles.begin() + std::ptrdiff_t(i));
  }

  if (is_plain && !has_few_rows && is_shallow(k, operands, plan, deepest)) {
    plan.is_shallow = true;
    plan.block_depth = operands.depth.offset();
    plan.block_panels = panels.offset();
    plan.block_rows =
        round_up(std::min<double>(kBlockRows,
                                  kShallowBlockWork / estimate(operands.depth * operands.columns)),
                 plan.tiles[0].rows);
    return plan;
  }

  // A copy of one operand is paid for by a block that reaches far along the other.
  int64_t group = 1;
  for (const RegisterTile tile : plan.tiles) group = std::lcm(group, tile.panels);
  const double tallest = plan.right == MatmulPlan::InPlace ? kBlockRows : 2 * kBlockRows;
  const Dim rows = likely_rows(operands.rows);
  const double row_blocks = estimate(operands.batches) * std::ceil(estimate(rows) / tallest);
  if (plan.left == MatmulPlan::InPlace && rows.is_constant() && !has_few_rows &&
      group > kNarrowestGroup && plan.tiles[0].panels <= kNarrowestGroup &&
      row_blocks * estimate(panels) < kEnoughBlocks * static_cast<double>(group)) {
    group = kNarrowestGroup;
    for (RegisterTile& tile : plan.tiles) tile.panels = std::min<int>(tile.panels, kNarrowestGroup);
  }
  const double groups = std::max(1.0, std::ceil(estimate(panels) / static_cast<double>(group)));
  const double blocks = row_blocks * groups;
  const double widest = plan.left == MatmulPlan::InPlace ? 1 : std::min(kMostGroups, groups);
  plan.block_panels = group * static_cast<int64_t>(std::clamp(blocks / kEnoughBlocks, 1.0, widest));
  const double height =
      std::clamp(estimate(rows) / std::ceil(kFewBlocks / (estimate(operands.batches) * groups)),
                 kFewestBlockRows, tallest);
  plan.block_rows = round_up(even_share(rows, height), plan.tiles[0].rows);

  if (is_plain && has_few_rows && !has_one_row && plan.right == MatmulPlan::InPlace &&
      !plan.right_has_panels && estimate(operands.depth * operands.columns) >= kLargeMatrix) {
    plan.block_panels = round_up(std::min(estimate(panels) / kFewBlocks, kWidestBand), group);
    plan.block_depth = kBandDepth;
    return plan;
  }

  // Quantized panels are so small for the work in them that any cache keeps up.
  const bool is_one_pass =
      plan.arithmetic == MatmulPlan::Quantized ||
      (has_few_rows && plan.right == MatmulPlan::InPlace && operands.depth.is_constant());
  plan.block_depth = is_one_pass
                         ? std::max<int64_t>(1, operands.depth.offset())
                         : round_up(even_share(operands.depth, static_cast<double>(deepest)),
                                    plan.segment.value_or(kPanelWidth));
  plan.streams_panels = is_one_pass && plan.right_has_panels;
  if (is_one_pass && plan.block_depth > kShortestRun) {
    plan.run =
        round_up(std::sqrt(plan.block_depth), has_one_row ? kShortestRunOfOneRow : kShortestRun);
  }
  return plan;
}

}  // namespace tenon::lower
