#include "plan/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "support/remarks.h"

namespace tenon::plan {
namespace {

// For each element, in each halving of its row. A comparator's branches cannot be foreseen.
constexpr double kWorkPerComparison = 64;
constexpr double kWorkPerWordCompared = 8;
// Code grows with the words of a record, and beyond this many gains little over a comparator.
constexpr int kMostRecordWords = 8;
// A position within a row of unknown length. It shares a word with a key of this size.
constexpr int kPositionBits = 32;
// A transpose takes a shuffle for each lane and each halving.
constexpr int kMostSortedLanes = 16;
// Records in registers at once. With their temporaries, they fill the sixteen of AVX2.
constexpr int kWordsInRegisters = 8;
// A row this short is sorted by one network, with no loop and no padding.
constexpr int64_t kLongestPlainNetwork = 16;
// The work of a network grows as the square of the logarithm, so merges take over from here.
constexpr int64_t kLongestRun = 512;
constexpr int64_t kLongestShortRow = 512;
// Rows that lie side by side in memory would have to be gathered, which costs more than that.
constexpr int64_t kLongestColumn = 8192;
// Up to this length, a row is better alone in a vector than cut into runs.
constexpr int64_t kLongestLoneRow = 32;
// A row of less work is sorted before other threads could join in.
constexpr double kLeastSplitWork = 12 * kTaskWork;
// A chunk should stay in the caches, and each doubling of it saves a pass over memory.
constexpr int64_t kShortestChunk = 4096;
constexpr int64_t kLongestChunk = 262144;
constexpr int64_t kChunkOfUnknownRow = 16384;
// More than memory holds of anything.
constexpr int kLargestSizeBits = 40;

int64_t power_of_two_from(int64_t size) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
}

int position_bits(const Dim& length) {
  const std::optional<int64_t> known = length.constant();
  return known ? std::bit_width(static_cast<uint64_t>(std::max<int64_t>(*known - 1, 1)))
               : kPositionBits;
}

// Fields fill each word from the top, and none straddles two.
RecordLayout lay_out_records(const SortWork& work) {
  std::vector<int> widths = work.key_bits;
  if (widths.empty()) return {};
  if (work.needs_positions) widths.push_back(position_bits(work.shape[work.along]));
  RecordLayout layout = {std::reduce(widths.begin(), widths.end()) <= 32 ? kI32 : kI64};
  int free_bits = 0;
  for (const int bits : widths) {
    if (bits > free_bits) {
      ++layout.words;
      free_bits = layout.word.bits;
    }
    free_bits -= bits;
    layout.fields.push_back({layout.words - 1, free_bits, bits});
  }
  return layout.words <= kMostRecordWords ? layout : RecordLayout();
}

// The size if `flag` is 1, and 0 if that is 0. Unlike their product, the prover can bound it.
Dim size_if(const Dim& flag, const Dim& size) {
  return flag == 1 ? size : min(size, flag * (int64_t{1} << kLargestSizeBits));
}

class SortPlanner {
 public:
  SortPlanner(const SortWork& work, const Target& target)
      : work_(work), length_(work.shape[work.along]), rows_(work.shape) {
    rows_[work.along] = 1;
    plan_.records = lay_out_records(work);
    if (has_keys())
      plan_.lanes = std::min(native_lanes(target, plan_.records.word), kMostSortedLanes);
  }

  SortPlan run() && {
    if (has_keys()) plan_short_rows();
    if (!plan_.short_rows || !length_.is_constant()) plan_long_rows();
    return std::move(plan_);
  }

 private:
  bool has_keys() const { return plan_.records.words > 0; }

  int records_in_registers() const {
    return std::max<int>(2, kWordsInRegisters / power_of_two_from(plan_.records.words));
  }

  double work_of_sorting(double length) const {
    const double each = has_keys() ? kWorkPerWordCompared * plan_.records.words *
                                         static_cast<double>(plan_.records.word.bytes()) / 4
                                   : kWorkPerComparison;
    return each * length * std::log2(length + 1);
  }

  ColumnNetwork network_for(int64_t longest) const {
    const int radix = records_in_registers();
    return {power_of_two_from(std::max<int64_t>({longest, radix, plan_.lanes})), radix, radix};
  }

  // The last axis with anything in it, if that is not the sorted one and can fill the lanes.
  std::optional<int> find_lane_axis() const {
    const Axes axes = graph::long_axes(work_.shape);
    const bool suits =
        !axes.empty() && axes.back() > work_.along && estimate(rows_[axes.back()]) >= plan_.lanes;
    return suits ? std::optional(axes.back()) : std::nullopt;
  }

  void plan_short_rows() {
    SortPlan::ShortRows rows = {.lane_axis = find_lane_axis()};
    const bool fills_lanes = 2 * estimate_count(rows_) > plan_.lanes;
    const int64_t limit = rows.lane_axis ? kLongestColumn
                          : fills_lanes  ? kLongestShortRow
                                         : kLongestLoneRow;
    rows.longest = length_.constant().value_or(limit);
    if (rows.longest > limit || (!fills_lanes && !length_.is_constant())) return;
    rows.network = network_for(rows.longest);
    if (length_.is_constant() && rows.longest * plan_.records.words <= kLongestPlainNetwork)
      rows.network = {rows.network.height, static_cast<int>(rows.longest)};

    plan_.short_rows = rows;
    Shape groups = rows.lane_axis ? rows_ : Shape{element_count(rows_)};
    Dim& in_lanes = groups[rows.lane_axis.value_or(0)];
    in_lanes = size_if(1 - plan_.is_long(length_), ceil_div(in_lanes, plan_.lanes));
    plan_.short_rows->groups = Nest(groups, plan_.lanes * work_of_sorting(estimate(length_)));
    plan_.order.push_back(SortPlan::SortShortRows);
  }

  // Each lane gets a run of each block. A power of two of blocks leaves no run without a partner.
  void cut_into_runs(SortPlan::LongRows& rows) const {
    const int64_t unit = std::max(plan_.lanes, kWordsInRegisters);
    Dim blocks = max(1, ceil_div(length_, plan_.lanes * kLongestRun));
    if (blocks.is_constant()) blocks = power_of_two_from(blocks.offset());
    rows.run_length = unit * ceil_div(length_, blocks * plan_.lanes * unit);
    rows.longest_run = rows.run_length.constant().value_or(kLongestRun);
    if (blocks.is_constant()) blocks = ceil_div(length_, plan_.lanes * rows.run_length);
    rows.runs = blocks * plan_.lanes;
    rows.network = network_for(rows.longest_run);
    rows.merged_vectors = std::min(records_in_registers(), 4 * kMostSortedLanes / plan_.lanes);
    rows.capacity = length_ + rows.runs * (unit + rows.merged_vectors * plan_.lanes);
  }

  // In elements, roughly. A row that is no longer is not split.
  int64_t chunk_length() const {
    const std::optional<int64_t> known = length_.constant();
    if (!known) return kChunkOfUnknownRow;
    const double rows = std::max(1.0, likely_count(element_count(rows_)));
    const bool is_quick = work_of_sorting(static_cast<double>(*known)) < kLeastSplitWork;
    if (is_quick || (rows >= kFewTasks && *known <= kLongestChunk)) return *known;
    const auto share = static_cast<int64_t>(static_cast<double>(*known) * rows / kManyTasks);
    return std::clamp(share, kShortestChunk, kLongestChunk);
  }

  void plan_long_rows() {
    SortPlan::LongRows rows = {.runs = length_};
    if (has_keys()) cut_into_runs(rows);
    const int64_t runs = ceil_div(chunk_length(), rows.longest_run).offset();
    rows.runs_per_chunk = power_of_two_from(std::max<int64_t>(runs, plan_.lanes));

    Shape chunks = rows_;
    const Dim count = rows.chunks_per_row();
    chunks[work_.along] = size_if(plan_.is_long(length_), count);
    rows.chunks = Nest(chunks, work_of_sorting(static_cast<double>(chunk_length())));
    rows.is_split = count.constant().value_or(2) > 1;
    plan_.long_rows = rows;

    plan_.order.push_back(SortPlan::SortChunks);
    if (!rows.is_split) return;
    plan_.order.insert(plan_.order.end(), {SortPlan::MergeChunks, SortPlan::WriteResults});
    if (has_keys() && work_.restores_ties) plan_.order.push_back(SortPlan::RestoreTies);
  }

  const SortWork& work_;
  const Dim length_;
  Shape rows_;
  SortPlan plan_;
};

}  // namespace

Dim SortPlan::is_long(const Dim& length) const {
  return short_rows ? min(1, max(0, length - short_rows->longest)) : 1;
}

SortPlan plan_sort(const SortWork& work, const Target& target, const Location& location) {
  SortPlan plan = SortPlanner(work, target).run();
  if (plan.records.words > 0 || !is_worth_a_remark(kWorkPerComparison * estimate_count(work.shape)))
    return plan;
  if (work.key_bits.empty()) {
    remark(location, "this sort calls its comparator for one pair at a time",
           "compute keys from each element alone, and compare them in turn with < or >");
  } else {
    remark(location, "this sort has too many keys for vectors",
           fmt::format("sort by keys of under {} bits in all", 64 * kMostRecordWords));
  }
  return plan;
}

}  // namespace tenon::plan
