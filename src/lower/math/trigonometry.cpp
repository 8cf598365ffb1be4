// The sine, the cosine and the tangent.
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

// The first has 31 bits, so its product with a count of quarter turns below 2^22 is exact in f64.
constexpr double kQuarterTurnHigh = 0x1.921fb544p0;
constexpr double kQuarterTurnLow = 6.077100506506192e-11;
constexpr double kLargeAngle = 0x1p22;

// For f64: the same sine, and cos(r) = 1 - r^2 / 2 + r^4 P(r^2).
constexpr std::array kWideSine = {
    -0.16666666666666666,    0.008333333333333038,  -0.0001984126984095574, 2.7557319069446027e-06,
    -2.5052069538634492e-08, 1.605411558302478e-10, -7.378991622495521e-13};
constexpr std::array kWideCosine = {0.0416666666666666,     -0.0013888888888874474,
                                    2.4801587289671554e-05, -2.755731440104102e-07,
                                    2.0875729283335256e-09, -1.135993438269287e-11};
// kQuarterTurnLow to more places: two pieces of 31 bits, whose products are exact too, and a tail.
constexpr std::array kQuarterTurnLowPieces = {0x1.0b4611a8p-34, -0x1.d9cceba4p-66};
constexpr double kQuarterTurnTail = 0x1.b839a252049c1p-104;

// A whole number of quarter turns, and what is left.
struct Angle {
  Expr quarters;  // u32
  Expr rest;      // f64
};

// The nearest number of quarter turns: as an f64, and in the low bits of a u64.
std::array<Expr, 2> count_quarters(Expr wide) {
  const Expr rounded = multiply_add(wide, 2 / pi, integer_rounder(kF64));
  return {rounded - integer_rounder(kF64), rounded.bits()};
}

Angle reduce(Expr x) {
  const Expr wide = x.to(kF64);
  const auto [n, quarters] = count_quarters(wide);
  return {quarters.to(kU32),
          multiply_add(n, -kQuarterTurnLow, multiply_add(n, -kQuarterTurnHigh, wide))};
}

Expr small_sin(Expr r) {
  const Expr square = r * r;
  return multiply_add(polynomial(square, kSine) * square, r, r);
}

Expr small_cos(Expr r) {
  const Expr square = r * r;
  return multiply_add(polynomial(square, kCosine), square, 1);
}

// From the sine and the cosine of what is left of an angle, after so many quarter turns.
Expr turned_sine(Expr quarters, Expr sine, Expr cosine) {
  const Expr magnitude = select(equal(quarters & 1, 0), sine, cosine);
  return (magnitude.bits() ^ ((quarters >> 1) << (sine.element().bits - 1))).as(sine.element());
}

// Of what is left of an f64 angle. Each is a leading term, and the sum of the others.
struct WideAngle {
  Expr quarters;  // u64
  DoubleWord sine, cosine;
};

// What is left is kept as r + low, since its rounding alone would cost half a unit in the last
// place.
WideAngle reduce_wide(Expr x) {
  const auto [n, quarters] = count_quarters(x);
  Expr r = multiply_add(n, -kQuarterTurnHigh, x);
  Expr low = n * -kQuarterTurnTail;
  for (const double piece : kQuarterTurnLowPieces) {
    const DoubleWord left = exact_sum(r, n * -piece);
    low = low + left.low;
    r = left.high;
  }
  const DoubleWord square = exact_product(r, r);
  const DoubleWord parabola = exact_sum(r.like(1), square.high * -0.5);
  const Expr sine_slip = multiply_add(square.low, r * (-1.0 / 6), low * parabola.high);
  const Expr cosine_slip = multiply_add(square.low, -0.5, multiply_add(-r, low, parabola.low));
  const Expr z = square.high;
  return {quarters,
          {r, multiply_add(z * r, polynomial(z, kWideSine), sine_slip)},
          {parabola.high, multiply_add(z * z, polynomial(z, kWideCosine), cosine_slip)}};
}

// The sine of an angle that is `ahead` quarter turns further on.
Expr shifted_sine(Expr x, int ahead) {
  if (x.element() == kF64) {
    const auto [quarters, sine, cosine] = reduce_wide(x);
    return turned_sine(quarters + ahead, sine.rounded(), cosine.rounded());
  }
  const auto [quarters, rest] = reduce(x);
  const Expr r = rest.to(kF32);
  const Expr cosine = small_cos(r);
  return turned_sine(quarters + ahead, small_sin(r), cosine);
}

Expr narrow_tan(Expr x) {
  const auto [quarters, rest] = reduce(x);
  const Expr sine = small_sin(rest);
  const Expr cosine = small_cos(rest);
  const Expr is_even = equal(quarters & 1, 0);
  const Expr numerator = select(is_even, sine, -cosine);
  return (numerator / select(is_even, cosine, sine)).to(kF32);
}

Expr wide_tan(Expr x) {
  const WideAngle angle = reduce_wide(x);
  const Expr is_even = equal(angle.quarters & 1, 0);
  const auto choose = [&](const DoubleWord& even, const DoubleWord& odd) {
    const Expr high = select(is_even, even.high, odd.high);
    return exact_sum(high, select(is_even, even.low, odd.low));
  };
  const DoubleWord numerator = choose(angle.sine, angle.cosine);
  const Expr ratio = (numerator / choose(angle.cosine, angle.sine)).rounded();
  return (ratio.bits() ^ (angle.quarters << 63)).as(kF64);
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
  const Expr result = x.element() == kF32 ? narrow_tan(x) : wide_tan(x);
  return with_large_angles("tan", x, select(equal(x, 0), x, result));
}

}  // namespace tenon::lower::math
