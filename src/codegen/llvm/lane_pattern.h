// Covers the elements of a vector access with a few contiguous ranges, when each lane is at a
// constant offset. The ranges stay between the least offset and the greatest, and so in bounds.
#pragma once

#include <cstdint>
#include <vector>

namespace tenon::codegen {

struct LaneRange {
  int64_t first, length;
};

// Ranges of one length, a power of two up to `longest`, in increasing order. They may overlap and
// hold other elements. None, if loading lane by lane is as cheap.
std::vector<LaneRange> ranges_to_load(std::vector<int64_t> offsets, int64_t longest);

// Ranges that hold these elements and no others. None, if storing lane by lane is as cheap.
std::vector<LaneRange> ranges_to_store(std::vector<int64_t> offsets);

}  // namespace tenon::codegen
