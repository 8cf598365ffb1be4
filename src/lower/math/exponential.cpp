// The exponential, and what is made of it.
#include <array>
#include <cmath>
#include <numbers>

#include "lower/math/functions.h"

namespace tenon::lower::math {
namespace {

// expm1(r) = r + r^2 P(r), for |r| <= ln(2) / 2.
constexpr std::array kExpm1F32 = {0.49999997, 0.16666546, 0.041667435, 0.008366277, 0.0013870728};
constexpr std::array kExpm1F64 = {
    0.5000000000000006,    0.16666666666666638,    0.041666666666575536,  0.00833333333336603,
    0.0013888888931706386, 0.00019841269759608116, 2.480150518780837e-05, 2.7557377465514147e-06,
    2.762606644836285e-07, 2.506191761352947e-08};

// For f32: erfc(x) = exp(-x + x P(x)), up to where erf rounds to 1.
constexpr std::array kLogErfc = {-0.12837917,   -0.63661957,     -0.102776304,
                                 0.019147824,   0.00016949396,   -0.0016756563,
                                 0.00063734566, -0.000118854085, 9.38686e-06};
constexpr double kErfSaturation = 4;

// For f64: erf(x) = x + x P(x^2) up to 1, and from there erfc(1 + t) = exp(P(t)).
constexpr std::array kNearErf = {
    0.12837916709551256,   -0.37612638903183343,    0.11283791670936891,    -0.026866170641937626,
    0.005223977596449203,  -0.0008548325465587834,  0.0001205527973836307,  -1.4924447553505176e-05,
    1.644388314393905e-06, -1.6181600897502513e-07, 1.3604877904385471e-08, -7.582993968446008e-10};
constexpr std::array kFarLogErfc = {
    -1.8496055099332482,     -2.638967514234783,     -0.8431072563591641,    -0.0415610980289894,
    0.010033825212967225,    -0.001977901396640174,  0.00023731707417127794, 2.629476142627837e-05,
    -2.7196237576556926e-05, 9.667900781424426e-06,  -2.128691158059056e-06, 2.02572820401445e-07,
    5.914391308776898e-08,   -3.380504296696895e-08, 8.62482996349427e-09,   -1.337147872520084e-09,
    1.211524282589649e-10,   -4.948112405939499e-12};
constexpr double kWideErfSaturation = 6;

// exp(-underflow) is at most this many doublings past the reciprocal of the least subnormal.
constexpr int kSpareExponents = 4;

struct Precision {
  int mantissa_bits;
  int bias;
  double underflow, overflow;  // exp is 0 at the first, and infinite at the second
  double negligible;           // exp of this vanishes beside 1
  std::span<const double> expm1;
};

const Precision& precision(Expr x) {
  static constexpr Precision kSingle = {23, 127, -104, 89, -20, kExpm1F32};
  static constexpr Precision kDouble = {52, 1023, -746, 710, -40, kExpm1F64};
  return x.element() == kF32 ? kSingle : kDouble;
}

// exp(x) as 2^n (1 + fraction).
struct Exponential {
  Expr exponent;  // an integer, whose low bits are n + `offset`
  Expr fraction;
};

// The whole number of times that ln(2) goes into x, to the nearest.
struct Doublings {
  Expr count;
  Expr exponent;  // an integer, whose low bits are `count` + `offset`
};

Doublings count_doublings(Expr x, int offset) {
  const double rounder = integer_rounder(x.element()) + offset;
  const Expr rounded = multiply_add(x, std::numbers::log2e, rounder);
  return {rounded - rounder, rounded.bits()};
}

// With `Rough`, the error grows with n. That suits a function which saturates as n does.
enum class Reduction : uint8_t { Exact, Rough };

Exponential split_exponential(Expr x, int offset, Reduction reduction = Reduction::Exact) {
  const Ln2 ln2 = split_ln2(x.element());
  const auto [n, exponent] = count_doublings(x, offset);
  const Expr r = reduction == Reduction::Rough
                     ? multiply_add(n, -std::numbers::ln2, x)
                     : multiply_add(n, -ln2.low, multiply_add(n, -ln2.high, x));
  const Expr square = r * r;
  return {exponent, multiply_add(polynomial(r, square, precision(x).expm1), square, r)};
}

// For an x whose exp is a normal number. Loses the sign of a zero.
Expr moderate_expm1(Expr x, Reduction reduction) {
  const Precision& p = precision(x);
  const auto [exponent, fraction] = split_exponential(x, p.bias, reduction);
  const Expr scale = (exponent << p.mantissa_bits).as(x.element());
  return multiply_add(scale, fraction, scale - 1);
}

Expr clamp_to_range(Expr x) { return min(max(x, precision(x).underflow), precision(x).overflow); }

// 2^n may not be a normal number, but these two factors of it are. `exponent` has twice the bias.
std::array<Expr, 2> factors_of_scale(Expr exponent, ElementType type) {
  const int mantissa_bits = type.format().mantissa_bits;
  const Expr first = (exponent >> 1) << mantissa_bits;
  return {first.as(type), ((exponent << mantissa_bits) - first).as(type)};
}

Expr wide_erf(Expr x) {
  const Expr magnitude = min(abs(x), kWideErfSaturation);
  const Expr near = multiply_add(polynomial(magnitude * magnitude, kNearErf), magnitude, magnitude);
  const Expr is_far = magnitude > 1;
  const auto with_far = [&] {
    const Expr log_erfc = polynomial(magnitude - 1, kFarLogErfc);
    return select(is_far, moderate_expm1(log_erfc, Reduction::Exact), near);
  };
  return copy_sign(unless_rare(is_far, near, with_far), x);
}

}  // namespace

Expr exp(Expr x) {
  const auto [exponent, fraction] = split_exponential(clamp_to_range(x), 2 * precision(x).bias);
  const auto [first, second] = factors_of_scale(exponent, x.element());
  return multiply_add(first, fraction, first) * second;
}

Expr precise_exp(const DoubleWord& x) {
  constexpr Ln2 kLn2 = split_ln2(kF64);
  const Expr high = clamp_to_range(x.high);
  const Expr low = select(unequal(high, x.high), 0, x.low);
  const auto [n, exponent] = count_doublings(high, 2 * precision(high).bias);
  const DoubleWord r =
      exact_sum(multiply_add(n, -kLn2.high, high), multiply_add(n, -kLn2.low, low));
  const DoubleWord linear = exact_sum(high.like(1), r.high);
  const Expr square = r.high * r.high;
  const Expr rest = multiply_add(polynomial(r.high, square, kExpm1F64), square,
                                 multiply_add(r.low, linear.high, linear.low));
  const auto [first, second] = factors_of_scale(exponent, kF64);
  return (linear.high + rest) * first * second;
}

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
  const Expr grown = moderate_expm1(magnitude + magnitude, Reduction::Rough);
  return copy_sign(grown / (grown + 2), x);
}

Expr erf(Expr x) {
  if (x.element() == kF64) return wide_erf(x);
  const Expr magnitude = min(abs(x), kErfSaturation);
  const Expr series = polynomial(magnitude, magnitude * magnitude, kLogErfc);
  const Expr log_erfc = multiply_add(series, magnitude, -magnitude);
  return copy_sign(moderate_expm1(log_erfc, Reduction::Rough), x);
}

}  // namespace tenon::lower::math
