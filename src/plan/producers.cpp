#include "plan/producers.h"

#include <algorithm>

namespace tenon::plan {
namespace {

// A scale and a shift, or a choice between two loads.
constexpr int kCheapProducer = 12;
// One block spans about so many rows or columns. An operand is made again for each further one,
// while a stored copy costs less and less beside the product.
constexpr double kWidestBlock = 384;
// Bytes multiply so fast that rounding them is worth doing only once, as one block packs them.
constexpr double kWidestIntegerBlock = 48;
constexpr int kRoundingProducer = 24;
// A mask that takes about an exponential is worth storing, if it is known to stay in cache.
constexpr int kCostlyMask = 24;
constexpr int64_t kLargestStoredMask = 1 << 18;
// Each piece is a branch, and code of its own.
constexpr size_t kMostPiecesReadThrough = 4;

}  // namespace

OperandBudgets budgets_of_product(const Dim& rows, const Dim& columns) {
  const auto budget = [](const Dim& across) {
    return estimate(across) <= kWidestBlock ? kCheapProducer : 0;
  };
  return {budget(columns), budget(rows)};
}

OperandBudgets budgets_of_integer_product(const Dim& columns) {
  return {estimate(columns) <= kWidestIntegerBlock ? kRoundingProducer : 0, 0};
}

OperandBudgets budgets_of_attention(const Dim& queries) {
  // Each group of queries reads all keys, in place.
  const bool is_one_pass = queries.constant().value_or(INT64_MAX) < kPanelWidth;
  return {kCheapProducer, is_one_pass ? kCheapProducer : 0};
}

bool stores_mask(const Shape& shape, int cost) {
  return cost >= kCostlyMask &&
         element_count(shape).constant().value_or(INT64_MAX) <= kLargestStoredMask;
}

bool reads_through_pieces(const std::vector<Shape>& pieces, int along) {
  // A vector that lies across two pieces is gathered, so most must lie in one.
  double elements = 0;
  for (const Shape& piece : pieces)
    elements += estimate_count({piece.begin() + along, piece.end()});
  const auto count = static_cast<double>(pieces.size());
  const bool is_last = graph::long_axes({pieces[0].begin() + along + 1, pieces[0].end()}).empty();
  const auto fills_vectors = [&](const Shape& piece) {
    return mod(piece[along], kPanelWidth) == 0;
  };
  return pieces.size() <= kMostPiecesReadThrough &&
         (!is_last || std::ranges::all_of(pieces, fills_vectors) ||
          elements >= 4 * kPanelWidth * count);
}

}  // namespace tenon::plan
