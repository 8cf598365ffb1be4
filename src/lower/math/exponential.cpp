// The exponential, the logarithm, and what is made of them.
#include <array>
#include <cmath>
#include <numbers>

#include "lower/math/functions.h"

namespace tenon::lower::math {
namespace {

// expm1(r) = r + r^2 P(r), for |r| <= ln(2) / 2.
constexpr std::array kExpm1F32 = {0.49999997, 0.16666546, 0.041667435, 0.008366277, 0.0013870728};
constexpr auto kExpm1F64 = [] {
  std::array<double, 12> series = {0.5};
  for (size_t k = 1; k < series.size(); ++k) series[k] = series[k - 1] / static_cast<double>(k + 2);
  return series;
}();

// log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2).
template <size_t Terms>
constexpr auto kLogSeries = [] {
  std::array<double, Terms> series{};
  for (size_t k = 0; k < Terms; ++k) series[k] = 2 / static_cast<double>(2 * k + 3);
  return series;
}();

// erfc(x) = exp(-x + x P(x)), up to where erf rounds to 1.
constexpr std::array kLogErfc = {-0.12837917,   -0.63661957,     -0.102776304,
                                 0.019147824,   0.00016949396,   -0.0016756563,
                                 0.00063734566, -0.000118854085, 9.38686e-06};
constexpr double kErfSaturation = 4;

// exp(-underflow) is at most this many doublings past the reciprocal of the least subnormal.
constexpr int kSpareExponents = 4;

struct Precision {
  int mantissa_bits;
  int bias;
  double ln2_high, ln2_low;    // the first is short, so that its product with an exponent is exact
  double underflow, overflow;  // exp is 0 at the first, and infinite at the second
  double negligible;           // exp of this vanishes beside 1
  std::span<const double> expm1, log;
};

const Precision& precision(Expr x) {
  static constexpr Precision kSingle = {23, 127, 0x1.62e4p-1, 1.4286068203094173e-6, -104,
                                        89, -20, kExpm1F32,   kLogSeries<4>};
  static constexpr Precision kDouble = {52,  1023, 0x1.62e42feep-1, 1.9082149292705877e-10, -746,
                                        710, -40,  kExpm1F64,       kLogSeries<10>};
  return x.element() == kF32 ? kSingle : kDouble;
}

// exp(x) as 2^n (1 + fraction).
struct Exponential {
  Expr exponent;  // an integer, whose low bits are n + `offset`
  Expr fraction;
};

// With `Rough`, the error grows with n. That suits a function which saturates as n does.
enum class Reduction : uint8_t { Exact, Rough };

Exponential split_exponential(Expr x, int offset, Reduction reduction = Reduction::Exact) {
  const Precision& p = precision(x);
  // A sum this large has no bits left for a fraction.
  const double rounder = std::ldexp(1.5, p.mantissa_bits) + offset;
  const Expr rounded = multiply_add(x, std::numbers::log2e, rounder);
  const Expr n = rounded - rounder;
  const Expr r = reduction == Reduction::Rough
                     ? multiply_add(n, -std::numbers::ln2, x)
                     : multiply_add(n, -p.ln2_low, multiply_add(n, -p.ln2_high, x));
  const Expr square = r * r;
  return {rounded.bits(), multiply_add(polynomial(r, square, p.expm1), square, r)};
}

// For an x whose exp is a normal number. Loses the sign of a zero.
Expr rough_expm1(Expr x) {
  const Precision& p = precision(x);
  const auto [exponent, fraction] = split_exponential(x, p.bias, Reduction::Rough);
  const Expr scale = (exponent << p.mantissa_bits).as(x.element());
  return multiply_add(scale, fraction, scale - 1);
}

// For an x between `underflow` and `overflow`. 2^n may not be a normal number, but its halves are.
Expr bounded_exp(Expr x) {
  const Precision& p = precision(x);
  const auto [exponent, fraction] = split_exponential(x, 2 * p.bias);
  const Expr first_bits = (exponent >> 1) << p.mantissa_bits;
  const Expr second = ((exponent << p.mantissa_bits) - first_bits).as(x.element());
  const Expr first = first_bits.as(x.element());
  return multiply_add(first, fraction, first) * second;
}

// log(x) + `addend`, which is far smaller than 1.
Expr log_plus(Expr x, std::optional<Expr> addend) {
  const Precision& p = precision(x);
  const ElementType integer = signed_integer(x.element().bits);
  const Expr is_subnormal = x < std::ldexp(1.0, 1 - p.bias);
  const Expr bits = select(is_subnormal, x * std::ldexp(1.0, p.mantissa_bits), x).as(integer);

  // x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const Expr exponent =
      (bits - Scalar::from_double(x.element(), std::numbers::sqrt2 / 2).bits) >> p.mantissa_bits;
  const Expr f = (bits - (exponent << p.mantissa_bits)).as(x.element()) - 1;
  const Expr n =
      exponent.to(kI32).to(x.element()) - select(is_subnormal, p.mantissa_bits, x.like(0));

  // Adding the small terms first leaves one rounding that matters.
  const Expr s = f / (f + 2);
  const Expr square = s * s;
  const Expr small = addend ? multiply_add(n, p.ln2_low, *addend) : n * p.ln2_low;
  const Expr correction =
      multiply_add(s, multiply_add(polynomial(square, p.log), square, -f), small);
  const Expr finite = multiply_add(n, p.ln2_high, f + correction);

  const Expr special = select(x < 0, NAN, select(equal(x, 0), -INFINITY, x));
  return select((x > 0) & (x < INFINITY), finite, special);
}

}  // namespace

Expr exp(Expr x) { return bounded_exp(min(max(x, precision(x).underflow), precision(x).overflow)); }

// Computes half of the result, so that the scale stays finite.
Expr expm1(Expr x) {
  const Precision& p = precision(x);
  const auto [exponent, fraction] =
      split_exponential(min(max(x, p.negligible), p.overflow), p.bias - 1);
  const Expr scale = (exponent << p.mantissa_bits).as(x.element());
  return select(abs(x) < std::exp(p.negligible), x, multiply_add(scale, fraction, scale - 0.5) * 2);
}

// 1 / (1 + exp(-x)), with both parts scaled down so that the divisor stays finite.
Expr logistic(Expr x) {
  const Precision& p = precision(x);
  const int shift = p.mantissa_bits + kSpareExponents;
  const auto [exponent, fraction] =
      split_exponential(-min(max(x, p.underflow), -p.negligible), p.bias - shift);
  const Expr scale = (exponent << p.mantissa_bits).as(x.element());
  const Expr one = x.like(std::ldexp(1.0, -shift));
  return one / multiply_add(scale, fraction, scale + one);
}

Expr tanh(Expr x) {
  const Expr magnitude = min(abs(x), -precision(x).negligible);
  const Expr grown = rough_expm1(magnitude + magnitude);
  return copy_sign(grown / (grown + 2), x);
}

Expr erf(Expr x) {
  const Expr magnitude = min(abs(x), kErfSaturation);
  const Expr series = polynomial(magnitude, magnitude * magnitude, kLogErfc);
  const Expr log_erfc = multiply_add(series, magnitude, -magnitude);
  return copy_sign(rough_expm1(log_erfc), x);
}

Expr log(Expr x) { return log_plus(x, std::nullopt); }

Expr log1p(Expr x) {
  const Expr sum = x + 1;
  const Expr rounding_error = x - (sum - 1);
  return select(equal(sum, 1), x, log_plus(sum, rounding_error / sum));
}

// This and `power` work in f64, where the error that exp magnifies stays below f32's last bit.
Expr cbrt(Expr x) { return copy_sign(exp(log(abs(x).to(kF64)) * (1.0 / 3)).to(kF32), x); }

Expr power(Expr x, Expr y) {
  // These give 1, even beside an infinity or a NaN.
  const Expr is_one = equal(y, 0) | equal(abs(x), 1);
  const Expr magnitude = select(is_one, 1, exp(log(abs(x).to(kF64)) * y.to(kF64)).to(kF32));
  const Expr is_integer = equal(floor(y), y);
  const Expr half = y * 0.5;
  const Expr is_odd = is_integer & (floor(half) < half);
  const Expr is_complex = (x < 0) & (x > -INFINITY) & ~is_integer;
  return select(is_complex, NAN, select(is_odd, copy_sign(magnitude, x), magnitude));
}

}  // namespace tenon::lower::math
