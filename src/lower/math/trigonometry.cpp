#include <array>
#include <cmath>
#include <numbers>

#include "lower/math/functions.h"

namespace tenon::lower::math {
namespace {

using std::numbers::pi;

// sin(r) = r + r^3 P(r^2) and cos(r) = 1 + r^2 P(r^2), for |r| <= pi / 4.
constexpr std::array kSine = {-0.16666655, 0.008332192, -0.00019518791};
constexpr std::array kCosine = {-0.5, 0.041666646, -0.0013887301, 2.4430661e-05};
// atan(q) = q + q^3 P(q^2), for |q| <= 1.
constexpr std::array kArctangent = {-0.33333167, 0.19994147, -0.14214285,  0.10679223,
                                    -0.07581154, 0.04356009, -0.016585084, 0.002975537};

// The first has 31 bits, so its product with a count of quarter turns below 2^22 is exact in f64.
constexpr double kQuarterTurnHigh = 0x1.921fb544p0;
constexpr double kQuarterTurnLow = 6.077100506506192e-11;
constexpr double kLargeAngle = 0x1p22;

// For f64: sin(r) = r - r^3 / 6 + r^5 P(r^2) and cos(r) = 1 - r^2 / 2 + r^4 P(r^2), by Taylor.
constexpr std::array kWideSine = {
    1. / 120,        -1. / 5040,          1. / 362880,         -1. / 39916800,
    1. / 6227020800, -1. / 1307674368000, 1. / 355687428096000};
constexpr std::array kWideCosine = {
    1. / 24,        -1. / 720,         1. / 40320,         -1. / 3628800,
    1. / 479001600, -1. / 87178291200, 1. / 20922789888000};
// kQuarterTurnLow to more places: two pieces of 31 bits, whose products are exact too, and a tail.
constexpr std::array kQuarterTurnLowPieces = {0x1.0b4611a8p-34, -0x1.d9cceba4p-66};
constexpr double kQuarterTurnTail = 0x1.b839a252049c1p-104;

// A sum this large has no bits left for a fraction.
constexpr double kTurnRounder = 0x1.8p52;

// A whole number of quarter turns, and what is left.
struct Angle {
  Expr quarters;  // u32
  Expr rest;      // f64
};

Angle reduce(Expr x) {
  const Expr wide = x.to(kF64);
  const Expr rounded = multiply_add(wide, 2 / pi, kTurnRounder);
  const Expr n = rounded - kTurnRounder;
  return {rounded.bits().to(kU32),
          multiply_add(n, -kQuarterTurnLow, multiply_add(n, -kQuarterTurnHigh, wide))};
}

Expr odd_polynomial(Expr x, std::span<const double> coefficients) {
  const Expr square = x * x;
  return multiply_add(polynomial(square, coefficients) * square, x, x);
}

Expr small_cos(Expr r) {
  const Expr square = r * r;
  return multiply_add(polynomial(square, kCosine), square, 1);
}

Expr sine_of(Expr quarters, Expr rest) {
  const Expr r = rest.to(kF32);
  const Expr cosine = small_cos(r);
  const Expr magnitude = select(equal(quarters & 1, 0), odd_polynomial(r, kSine), cosine);
  return (magnitude.bits() ^ ((quarters >> 1) << 31)).as(kF32);
}

// The sine of an f64 that is `ahead` quarter turns further on. What is left of the angle is kept as
// r + low, since its rounding alone would cost half a unit in the last place.
Expr wide_sine(Expr x, int ahead) {
  const Expr rounded = multiply_add(x, 2 / pi, kTurnRounder);
  const Expr n = rounded - kTurnRounder;
  Expr r = multiply_add(n, -kQuarterTurnHigh, x);
  Expr low = n * -kQuarterTurnTail;
  for (const double piece : kQuarterTurnLowPieces) {
    const Expr taken = n * piece, left = r - taken;
    low = low + ((r - left) - taken);
    r = left;
  }
  const Expr square = r * r, half_square = square * 0.5;
  const Expr rough_cosine = -half_square + 1;
  const Expr cubic = multiply_add(polynomial(square, kWideSine), square, -1. / 6);
  const Expr sine = r + multiply_add(square * r, cubic, low * rough_cosine);
  const Expr lost = (-rough_cosine + 1) - half_square;
  const Expr quartic = polynomial(square, kWideCosine);
  const Expr cosine = rough_cosine + multiply_add(square * square, quartic, lost - r * low);
  const Expr quarters = rounded.bits() + ahead;
  const Expr magnitude = select(equal(quarters & 1, 0), sine, cosine);
  return (magnitude.bits() ^ ((quarters >> 1) << 63)).as(kF64);
}

Expr shifted_sine(Expr x, int ahead) {
  if (x.element() == kF64) return wide_sine(x, ahead);
  const auto [quarters, rest] = reduce(x);
  return sine_of(ahead == 0 ? quarters : quarters + ahead, rest);
}

Expr with_large_angles(const std::string& name, Expr x, Expr usual) {
  return call_library_where(abs(x) >= kLargeAngle, name, {x}, usual);
}

}  // namespace

Expr sin(Expr x) {
  const Expr result = shifted_sine(x, 0);
  return with_large_angles("sin", x, select(equal(x, 0), x, result));
}

Expr cos(Expr x) { return with_large_angles("cos", x, shifted_sine(x, 1)); }

Expr tan(Expr x) {
  const auto [quarters, rest] = reduce(x);
  const Expr sine = odd_polynomial(rest, kSine);
  const Expr cosine = small_cos(rest);
  const Expr is_even = equal(quarters & 1, 0);
  const Expr numerator = select(is_even, sine, -cosine);
  const Expr result = (numerator / select(is_even, cosine, sine)).to(kF32);
  return with_large_angles("tan", x, select(equal(x, 0), x, result));
}

// Works in the first octant, and reflects the angle out of it.
Expr atan2(Expr y, Expr x) {
  const Expr run = abs(x);
  const Expr rise = abs(y);
  const Expr least = min(run, rise);
  const Expr slope = select(equal(run, rise), (least > 0).to(kF32), least / max(run, rise));
  const Expr octant = odd_polynomial(slope, kArctangent);
  const auto reflected = [](Expr angle, double sum) {
    const double high = static_cast<float>(sum);
    return (angle.like(sum - high) - angle) + high;
  };
  const Expr quadrant = select(rise > run, reflected(octant, pi / 2), octant);
  const Expr points_left = x.as(kI32) < 0;
  return copy_sign(select(points_left, reflected(quadrant, pi), quadrant), y);
}

}  // namespace tenon::lower::math
