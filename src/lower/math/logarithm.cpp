// With s = f / (2 + f), the logarithm of 1 + f is that of (1 + s) / (1 - s), which is odd in s.
#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include "lower/math/functions.h"

namespace tenon::lower::math {
namespace {

// log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2).
constexpr std::array kLogF32 = {0.66666776, 0.3997758, 0.29870918};
constexpr std::array kLogF64 = {0.6666666666666734,  0.39999999999416536, 0.28571428742067323,
                                0.22222198599799792, 0.18183563177771767, 0.15314075301676944,
                                0.14795739435149324};
// The same, as 2 s + 2 s^3 / 3 + s^5 P(s^2).
constexpr std::array kPreciseLog = {0.3999999999999998,  0.2857142857144384,  0.2222222221778963,
                                    0.18181818844021838, 0.15384558425538233, 0.13336264650614726,
                                    0.11675776973401444, 0.11981789486669732};
constexpr double kTwoThirdsHigh = 2.0 / 3, kTwoThirdsLow = 0x1p-53 / 3;

// For a positive normal number.
std::array<Expr, 2> exponent_and_fraction(Expr x) {
  const ElementType type = x.element();
  const auto bits_of = [&](double number) { return Scalar::from_double(type, number).bits; };
  const int mantissa_bits = x.format().mantissa_bits;
  const uint64_t least = bits_of(std::numbers::sqrt2 / 2);
  const Expr offset = x.bits() - least;
  const Expr fraction = ((offset & ((uint64_t{1} << mantissa_bits) - 1)) + least).as(type) - 1;
  if (type == kF32) return {(offset.signed_bits() >> mantissa_bits).to(type), fraction};
  // Few targets convert vectors of i64, so the exponent's field goes into the end of a float.
  const Expr field = (offset + bits_of(1)) >> mantissa_bits;
  const double rounder = integer_rounder(type);
  return {(field | bits_of(rounder)).as(type) - (rounder + x.format().bias), fraction};
}

// Adding 1 to the exponent's field turns the sign of an infinity or a NaN.
Expr is_not_positive_normal(Expr x) {
  const int64_t one = int64_t{1} << x.format().mantissa_bits;
  return x.signed_bits() + one < 2 * one;
}

// log(x) + `addend`, which is far smaller than 1.
Expr log_plus(Expr x, std::optional<Expr> addend) {
  const Ln2 ln2 = split_ln2(x.element());
  const auto [n, f] = normalize(x);
  const Expr s = f / (f + 2);
  const Expr square = s * s;
  const Expr series =
      x.element() == kF32 ? polynomial(square, kLogF32) : polynomial(square, kLogF64);
  // Adding the small terms first leaves one rounding that matters.
  const Expr small = addend ? multiply_add(n, ln2.low, *addend) : n * ln2.low;
  const Expr correction = multiply_add(s, multiply_add(series, square, -f), small);
  return multiply_add(n, ln2.high, f + correction);
}

}  // namespace

Normalized normalize(Expr x) {
  const auto of_any_number = [&] {
    const int shift = x.format().mantissa_bits;
    const Expr is_subnormal = x < std::ldexp(1.0, 1 - x.format().bias);
    const auto [n, f] = exponent_and_fraction(select(is_subnormal, x * std::ldexp(1.0, shift), x));
    const Expr finite = select(is_subnormal, n - shift, n);
    const Expr special = select(x < 0, NAN, select(equal(x, 0), -INFINITY, x));
    return std::array{select((x > 0) & (x < INFINITY), finite, special), f};
  };
  const auto [n, f] =
      unless_rare(is_not_positive_normal(x), exponent_and_fraction(x), of_any_number);
  return {n, f};
}

Expr log(Expr x) { return log_plus(x, std::nullopt); }

Expr log1p(Expr x) {
  const Expr sum = x + 1;
  // What the sum's rounding took from the logarithm. It is NaN where that is infinite.
  const Expr lost = (x - (sum - 1)) / sum;
  return select(equal(sum, 1), x, log_plus(sum, select(is_nan(lost), 0, lost)));
}

DoubleWord precise_log(Expr x) {
  constexpr Ln2 kLn2 = split_ln2(kF64);
  const auto [n, f] = normalize(x);
  const Expr s = f / (f + 2);
  const Expr twice = s + s;
  // What s lacks, times the slope of the logarithm.
  const Expr missed = residual(f - twice, s, f) / (s + 1);

  const DoubleWord square = exact_product(s, s);
  const Expr series = polynomial(square.high, kPreciseLog);
  DoubleWord factor = exact_sum(x.like(kTwoThirdsHigh), square.high * series);
  factor.low = factor.low + multiply_add(square.low, series, kTwoThirdsLow);
  const DoubleWord cubic = square * s * factor;

  const DoubleWord linear = exact_sum(n * kLn2.high, twice);
  const DoubleWord sum = exact_sum(linear.high, cubic.high);
  return {sum.high, multiply_add(n, kLn2.low, (missed + linear.low) + (cubic.low + sum.low))};
}

}  // namespace tenon::lower::math
