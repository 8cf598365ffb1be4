// The values that an integer may take. For fixed point, they are those of its bits.
#pragma once

#include "kernel/types.h"

namespace tenon::kernel {

__extension__ using Int128 = __int128;

struct Range {
  // Ends stay below 2 to this power, so that their sums cannot overflow.
  static constexpr int kMostBits = 120;

  Int128 low = 0, high = 0;
  bool is_known = false;

  Range() = default;
  Range(Int128 low, Int128 high);
  explicit Range(const Type& type);

  bool is_within(const Range& other) const {
    return is_known && other.is_known && low >= other.low && high <= other.high;
  }
  bool fits(const Type& type) const;
  bool may_be_negative() const { return !is_known || low < 0; }

  // The narrowest integer type that holds a known range.
  Type type() const;
};

Range operator+(const Range& a, const Range& b);
Range operator-(const Range& x);
Range operator*(const Range& a, const Range& b);
Range hull(const Range& a, const Range& b);
// Times 2 to the power of `amount`, rounded down.
Range shifted(const Range& x, int64_t amount);

}  // namespace tenon::kernel
