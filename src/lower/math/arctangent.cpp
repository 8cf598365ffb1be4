// atan2 works in the first octant, and reflects the angle out of it.
#include <array>
#include <cmath>
#include <numbers>

#include "lower/math/functions.h"

namespace tenon::lower::math {
namespace {

// atan(q) = q + q^3 P(q^2), for |q| up to 1 in f32, and up to 1/2 in f64.
constexpr std::array kArctangent = {-0.33333167, 0.19994147, -0.14214285,  0.10679223,
                                    -0.07581154, 0.04356009, -0.016585084, 0.002975537};
constexpr std::array kWideArctangent = {
    -0.33333333333333315,  0.19999999999993823,  -0.14285714285006576,  0.11111111070533115,
    -0.09090907720910599,  0.07692277940645605,  -0.06666228771320613,  0.05877847614657459,
    -0.052302300589932446, 0.045902424711874994, -0.037137608127282576, 0.02368124826096109,
    -0.008381865129909077};

// The first ends in three zero bits, so its multiples up to a half turn are exact.
constexpr double kEighthTurnHigh = std::numbers::pi / 4, kEighthTurnLow = 3.061616997868383e-17;

// Between this and its reciprocal, a double-word quotient neither overflows nor underflows.
constexpr double kModerateSide = 0x1p500;
constexpr double kRescale = 0x1p200;

Expr narrow_angle(Expr rise, Expr run, Expr points_left) {
  const Expr least = min(run, rise);
  const Expr slope = select(equal(run, rise), (least > 0).to(kF32), least / max(run, rise));
  const Expr square = slope * slope;
  const Expr octant = multiply_add(polynomial(square, kArctangent) * square, slope, slope);
  const auto reflected = [](Expr angle, double sum) {
    const double high = static_cast<float>(sum);
    return (angle.like(sum - high) - angle) + high;
  };
  const Expr quadrant = select(rise > run, reflected(octant, std::numbers::pi / 2), octant);
  return select(points_left, reflected(quadrant, std::numbers::pi), quadrant);
}

// Two sides of the same slope, which are finite, far from the ends of f64, and not both zero.
std::array<Expr, 2> moderate_sides(Expr least, Expr greatest) {
  const Expr is_extreme = (least < 1 / kModerateSide) | (greatest > kModerateSide);
  return unless_rare(is_extreme, std::array{least, greatest}, [&] {
    const Expr scale = select(greatest > kModerateSide, 1 / kRescale, least.like(kRescale));
    const Expr is_infinite = equal(greatest, INFINITY);
    const Expr beside_infinity = select(equal(least, INFINITY), 1, least * 0);
    return std::array{select(is_infinite, beside_infinity, least * scale),
                      select(is_infinite | equal(greatest, 0), 1, greatest * scale)};
  });
}

// Its sign is of no account.
Expr wide_angle(Expr rise, Expr run, Expr points_left) {
  const Expr is_steep = rise > run;
  const Expr shorter = select(is_steep, run, rise);
  const auto [least, greatest] = moderate_sides(shorter, select(is_steep, rise, run));

  // A slope over 1/2 is measured from the diagonal. The difference of the sides is then exact.
  const Expr zero = run.like(0);
  const Expr diagonals = select(least + least > greatest, 1, zero);
  const Expr across = multiply_add(-diagonals, greatest, least);
  const auto [q, q_low] = DoubleWord{across, zero} / exact_sum(greatest, diagonals * least);
  const Expr square = q * q;
  const Expr series = polynomial(square, square * square, kWideArctangent);
  const Expr rest = multiply_add(square, multiply_add(series, q, -q_low), q_low);

  const Expr turned = select(points_left, 2, run.like(-2));
  const Expr eighths = select(is_steep, turned, select(points_left, -4, zero)) + diagonals;
  const DoubleWord sum = exact_sum(eighths * kEighthTurnHigh, q);
  return sum.high + (multiply_add(eighths, kEighthTurnLow, sum.low) + rest);
}

}  // namespace

Expr atan2(Expr y, Expr x) {
  const auto angle = x.element() == kF32 ? narrow_angle : wide_angle;
  const Expr rise = abs(y), run = abs(x);
  return copy_sign(angle(rise, run, x.signed_bits() < 0), y);
}

}  // namespace tenon::lower::math
