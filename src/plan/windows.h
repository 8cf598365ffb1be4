// Pooling and depthwise convolutions. Lanes take channels, and a few neighbouring windows are
// totalled side by side, so that they share their loads.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

// A window of no more taps than this may be written out whole, within each vector.
inline constexpr double kMostUnrolledTaps = 27;

struct WindowsProblem {
  Shape shape;  // of the result
  int across;   // the last axis that the windows slide along
  int channels;
  Shape taps;  // of one window
  ElementType element;
  // Of the elements of a spaced input. Windows that far apart meet them with the same taps.
  int64_t spacing = 1;
  bool makes_bytes = false;  // of its totals
};

struct WindowsPlan {
  Nest groups;  // over the result, with all channels of a group of windows for a point
  int64_t side_by_side = 1;
  int lanes = 1;
  // If these are more than 1, totals wait in scratch until there are enough for them.
  int finishing_lanes = 1;
  bool overlaps_last_group = false;  // so that it is as wide as the others
  int64_t unrolled_taps = 1;         // of a row, which is a loop over such pieces if it is longer
  bool unrolls_rows = false;
  bool prefetches = false;
};

WindowsPlan plan_windows(const WindowsProblem& problem, const Target& target);

}  // namespace tenon::plan
