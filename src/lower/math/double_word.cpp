#include "lower/math/double_word.h"

namespace tenon::lower::math {

Expr upper_half(Expr x) {
  const int64_t last_place = int64_t{1} << (x.format().mantissa_bits / 2 + 1);
  return ((x.bits() + last_place / 2) & -last_place).as(x.element());
}

DoubleWord exact_sum(Expr large, Expr small) {
  const Expr high = large + small;
  return {high, (large - high) + small};
}

DoubleWord exact_product(Expr a, Expr b) {
  const Expr high = a * b;
  if (a.fuses()) return {high, multiply_add(a, b, -high)};
  // Dekker's method, in which no product or sum rounds.
  const Expr a_high = upper_half(a), a_low = a - a_high;
  const Expr b_high = upper_half(b), b_low = b - b_high;
  Expr low = multiply_add(a_high, b_high, -high);
  low = multiply_add(a_high, b_low, low);
  low = multiply_add(a_low, b_high, low);
  return {high, multiply_add(a_low, b_low, low)};
}

Expr residual(Expr c, Expr a, Expr b) {
  if (a.fuses()) return multiply_add(-a, b, c);
  const auto [high, low] = exact_product(a, b);
  return (c - high) - low;
}

DoubleWord operator*(const DoubleWord& a, Expr b) {
  const auto [high, low] = exact_product(a.high, b);
  return {high, multiply_add(a.low, b, low)};
}

DoubleWord operator*(const DoubleWord& a, const DoubleWord& b) {
  const auto [high, low] = a * b.high;
  return {high, multiply_add(a.high, b.low, low)};
}

DoubleWord operator/(const DoubleWord& a, const DoubleWord& b) {
  const Expr high = a.high / b.high;
  const Expr rest = residual(a.high, high, b.high) + a.low;
  return {high, multiply_add(-high, b.low, rest) / b.high};
}

}  // namespace tenon::lower::math
