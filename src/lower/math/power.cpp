// Powers, and the cube root.
#include <array>
#include <cmath>

#include "lower/math/functions.h"

namespace tenon::lower::math {
namespace {

// log2((1 + s) / (1 - s)) = s P(s^2), and 2^r = 1 + r P(r) for |r| <= 1/2. They are evaluated in
// f64, but have only the terms that keep an f32 power within a hundredth of its last place.
constexpr std::array kLog2 = {2.885390081790086, 0.9617966733422397, 0.5770835848624035,
                              0.41167272592352466, 0.34072996772172554};
constexpr std::array kExp2 = {0.693147180704532,     0.2402265106656115,   0.05550410365991999,
                              0.009618038132052384,  0.001333393505512088, 0.0001546675631992234,
                              1.5196156647181912e-05};
// 2 to this power, and its reciprocal, are past the ends of f32.
constexpr double kBeyondF32 = 160;

// Up to this constant exponent, a few multiplications and a square root are quicker.
constexpr double kLargestPlainExponent = 16;

// cbrt(1 + f) = P(f), to over a third of the type's bits.
constexpr std::array kCubeRootF32 = {1.0000695, 0.3336253, -0.11572183, 0.05818336};
constexpr std::array kCubeRootF64 = {
    0.9999998751353706,    0.33333568098383537,  -0.11108589232293785, 0.061562381860161844,
    -0.041821870705773465, 0.033458867138817044, -0.02035243958080081};
constexpr double kCubeRootOfTwo = 1.2599210498948732;

// 2^n, given the sum of n and `integer_rounder`, and the type's bias.
Expr power_of_two(Expr biased) {
  return (biased.bits() << biased.format().mantissa_bits).as(biased.element());
}

double biased_rounder(ElementType type) { return integer_rounder(type) + type.format().bias; }

// base^n for an n of -1, 0 or 1: the parabola through those three points.
Expr small_power(double base, Expr n) {
  return polynomial(n, std::array{1.0, (base - 1 / base) / 2, (base + 1 / base) / 2 - 1});
}

// Works in f64, where the error that the exponential magnifies stays below f32's last bit.
Expr narrow_power(Expr x, Expr y) {
  const auto [exponent, fraction] = normalize(x);
  const Expr f = fraction.to(kF64);
  const Expr s = f / (f + 2);
  const Expr log2 = multiply_add(polynomial(s * s, kLog2), s, exponent.to(kF64));
  const Expr product = min(max(log2 * y.to(kF64), -kBeyondF32), kBeyondF32);
  const Expr rounded = product + biased_rounder(kF64);
  const Expr r = product - (rounded - biased_rounder(kF64));
  const Expr scale = power_of_two(rounded);
  return multiply_add(polynomial(r, r * r, kExp2), r * scale, scale).to(kF32);
}

bool is_plain_exponent(double y) {
  return y != 0 && std::abs(y) <= kLargestPlainExponent && std::trunc(2 * y) == 2 * y;
}

// Also in f64, whose roundings f32 does not see.
Expr plain_power(Expr x, double y) {
  std::optional<Expr> product;
  const auto include = [&](Expr factor) { product = product ? *product * factor : factor; };
  Expr square = x.to(kF64);
  if (std::trunc(y) != y) include(compute(ScalarOp::Sqrt, square));
  for (auto whole = static_cast<unsigned>(std::abs(y)); whole > 0; whole /= 2) {
    if (whole % 2 == 1) include(square);
    square = square * square;
  }
  return (y < 0 ? square.like(1) / product.value() : product.value()).to(kF32);
}

// For an x that is not negative. It may be NaN where the power is 1 by convention.
Expr unsigned_power(Expr x, Expr y, std::optional<double> constant_y) {
  if (x.element() == kF64) return precise_exp(precise_log(x) * y);
  return constant_y && is_plain_exponent(*constant_y) ? plain_power(x, *constant_y)
                                                      : narrow_power(x, y);
}

}  // namespace

Expr power(Expr x, Expr y, std::optional<double> constant_y) {
  const Expr base = abs(x);
  const Expr usual = unsigned_power(base, y, constant_y);
  return unless_rare(~(x > 0) | is_nan(usual), usual, [&] {
    // These give 1, even beside an infinity or a NaN.
    const Expr magnitude = select(equal(y, 0) | equal(base, 1), 1, usual);
    const Expr is_integer = equal(floor(y), y);
    const Expr half = y * 0.5;
    const Expr is_odd = is_integer & (floor(half) < half);
    const Expr is_complex = (x < 0) & (x > -INFINITY) & ~is_integer;
    return select(is_complex, NAN, select(is_odd, copy_sign(magnitude, x), magnitude));
  });
}

// One step of Halley's method triples the bits of a guess, whose square is exact.
Expr cbrt(Expr x) {
  const auto [n, f] = normalize(abs(x));
  const double rounder = biased_rounder(x.element());
  const Expr third = multiply_add(n, 1.0 / 3, rounder);
  const Expr left_over = multiply_add(third - rounder, -3, n);
  const Expr cube = (f + 1) * small_power(2, left_over);
  const Expr series =
      x.element() == kF32 ? polynomial(f, kCubeRootF32) : polynomial(f, kCubeRootF64);
  const Expr guess = upper_half(series * small_power(kCubeRootOfTwo, left_over));
  const Expr missed = residual(cube, guess * guess, guess);
  const Expr root = multiply_add(guess, missed / multiply_add(cube, 3, missed * -2), guess);
  return select(abs(n) < INFINITY, copy_sign(root * power_of_two(third), x), x);
}

}  // namespace tenon::lower::math
