#include "codegen/llvm/lane_pattern.h"

#include <algorithm>
#include <bit>

namespace tenon::codegen {
namespace {

// A range costs an access and about two shuffles, where a lane costs an access and one.
constexpr size_t kFewestLanesPerRange = 2;

std::vector<LaneRange> if_cheaper(std::vector<LaneRange> ranges, size_t lanes) {
  if (ranges.size() * kFewestLanesPerRange > lanes) ranges.clear();
  return ranges;
}

std::vector<LaneRange> cover(const std::vector<int64_t>& sorted, int64_t length) {
  std::vector<LaneRange> ranges;
  for (const int64_t offset : sorted) {
    if (ranges.empty() || offset - ranges.back().first >= length)
      ranges.push_back({std::min(offset, sorted.back() - (length - 1)), length});
  }
  return ranges;
}

}  // namespace

std::vector<LaneRange> ranges_to_load(std::vector<int64_t> offsets, int64_t longest) {
  std::ranges::sort(offsets);
  int64_t reach = 0;
  if (offsets.empty() || longest < 1 || __builtin_sub_overflow(offsets.back(), offsets[0], &reach))
    return {};
  auto length = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(reach, longest - 1) + 1));
  std::vector<LaneRange> ranges = cover(offsets, length);
  // Shorter ranges need fewer shuffles that cross the halves of a register.
  while (length > 1 && cover(offsets, length / 2).size() == ranges.size())
    ranges = cover(offsets, length /= 2);
  return if_cheaper(std::move(ranges), offsets.size());
}

std::vector<LaneRange> ranges_to_store(std::vector<int64_t> offsets) {
  std::ranges::sort(offsets);
  std::vector<LaneRange> ranges;
  for (const int64_t offset : offsets) {
    if (ranges.empty() || offset > ranges.back().first + ranges.back().length)
      ranges.push_back({offset, 0});
    ranges.back().length = offset - ranges.back().first + 1;
  }
  return if_cheaper(std::move(ranges), offsets.size());
}

}  // namespace tenon::codegen
