#include "kernel/range.h"

#include <algorithm>

namespace tenon::kernel {
namespace {

// Without the sign.
int length(Int128 x) {
  int bits = 0;
  for (x = x < 0 ? ~x : x; x != 0; x >>= 1) ++bits;
  return bits;
}

int length(const Range& x) { return std::max(length(x.low), length(x.high)); }

}  // namespace

Range::Range(Int128 low, Int128 high)
    : low(low), high(high), is_known(length(*this) <= kMostBits) {}

Range::Range(const Type& type) {
  if (type.is_float() || type.bits > kMostBits) return;
  const Int128 end = Int128{1} << (type.bits - type.is_signed());
  *this = {type.is_signed() ? -end : 0, end - 1};
}

bool Range::fits(const Type& type) const {
  return is_known && !type.is_float() && (low >= 0 || type.is_signed()) &&
         length(*this) + type.is_signed() <= type.bits;
}

Type Range::type() const { return exact_type(low < 0, length(*this) + (low < 0)); }

Range operator+(const Range& a, const Range& b) {
  return a.is_known && b.is_known ? Range(a.low + b.low, a.high + b.high) : Range();
}

Range operator-(const Range& x) { return x.is_known ? Range(-x.high, -x.low) : x; }

Range operator*(const Range& a, const Range& b) {
  if (!a.is_known || !b.is_known || length(a) + length(b) > Range::kMostBits) return {};
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

Range hull(const Range& a, const Range& b) {
  if (!a.is_known || !b.is_known) return {};
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Range shifted(const Range& x, int64_t amount) {
  if (!x.is_known || amount >= Range::kMostBits) return {};
  if (amount >= 0) return x * Range(Int128{1} << amount, Int128{1} << amount);
  amount = std::min<int64_t>(-amount, Range::kMostBits);
  return {x.low >> amount, x.high >> amount};
}

}  // namespace tenon::kernel
