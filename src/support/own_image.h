// The program or shared library that this code is part of, as it lies in memory.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tenon {

struct Segment {
  enum Kind : uint8_t { ReadOnly, Notes, Other };
  Kind kind;
  std::string_view bytes;
};

std::vector<Segment> own_segments();

// Unmaps the code and constants, most of which are LLVM's, so that they stop counting as resident.
// What runs again comes back from the page cache, in about a millisecond.
void unmap_own_code();

}  // namespace tenon
