#include "import/common/complex_math.h"

#include <cmath>
#include <numbers>

namespace tenon::importing {
namespace {

Complex times_i(Complex z) { return {-z.im, z.re}; }
Complex over_i(Complex z) { return {z.im, -z.re}; }
Complex polar(Expr radius, Expr angle) { return {radius * cos(angle), radius * sin(angle)}; }
Complex one_like(Complex z) { return {z.re.like(1), z.re.like(0)}; }

Expr largest_part(Complex z) { return maximum(abs(z.re), abs(z.im)); }
Expr is_zero(Complex z) { return (z.re == 0) & (z.im == 0); }
Expr is_infinite(Complex z) { return is_infinite(z.re) | is_infinite(z.im); }
Expr is_finite(Complex z) { return is_finite(z.re) & is_finite(z.im); }
Expr precedes(Complex z, Complex w) { return select(z.re == w.re, z.im < w.im, z.re < w.re); }

Complex scaled(Complex z, Expr by) { return {z.re * by, z.im * by}; }

// Beyond this, the modulus or a sum of the parts may overflow. The factor brings them back.
double huge(Complex z) { return z.re.element() == kF32 ? 0x1p125 : 0x1p1021; }
constexpr double kHeadroom = 0x1p-3;
Expr is_huge(Complex z) { return largest_part(z) > huge(z); }
Expr headroom(Complex z) { return select(is_huge(z), z.re.like(kHeadroom), 1); }

// A product that is zero when its first factor is, even if the second has overflowed.
Expr scale(Expr factor, Expr x) {
  return select(factor == 0, factor * copy_sign(1, x), factor * x);
}

// Which way an infinite number points.
Complex direction(Complex z) {
  const auto unit = [](Expr x) { return copy_sign(is_infinite(x).to(x.element()), x); };
  return {unit(z.re), unit(z.im)};
}

// Smith's method, which squares nothing and so does not overflow early.
Complex finite_quotient(Complex z, Complex w) {
  const Expr above = headroom(z), below = headroom(w);
  z = scaled(z, above);
  w = scaled(w, below);
  const Expr is_steep = abs(w.re) < abs(w.im);
  z = select(is_steep, over_i(z), z);
  w = select(is_steep, over_i(w), w);
  const Expr slope = w.im / w.re;
  const Expr divisor = w.re + w.im * slope;
  return scaled({(z.re + z.im * slope) / divisor, (z.im - z.re * slope) / divisor}, below / above);
}

Expr log_modulus(Complex z) {
  const Expr large = largest_part(z);
  const Expr small = minimum(abs(z.re), abs(z.im));
  const Expr ratio = select(large == 0, 0, small / large);
  const Expr is_near_one = (large > 0.5) & (large < 2);
  const Expr excess = select(is_near_one, (large - 1) * (large + 1) + small * small, ratio * ratio);
  return select(is_infinite(z), HUGE_VAL, log(select(is_near_one, 1, large)) + log1p(excess) * 0.5);
}

// The inverse sines and cosines multiply two roots, whose product must stay finite. So far out,
// their angle depends only on the direction, and their other part grows as the logarithm.
Complex bounded(Complex z) {
  const Complex far = scaled(direction(z), z.re.like(huge(z)));
  const Complex kept = {select(is_nan(z.re), z.re, far.re), select(is_nan(z.im), z.im, far.im)};
  return select(is_infinite(z), kept, scaled(z, headroom(z)));
}

Expr unbounded(Complex z, Expr x) {
  const Expr lost = select(is_huge(z), z.re.like(-std::log(kHeadroom)), 0);
  return copy_sign(select(is_infinite(z), HUGE_VAL, abs(x) + lost), x);
}

}  // namespace

Complex operator-(Complex z) { return {-z.re, -z.im}; }
Complex operator+(Complex z, Complex w) { return {z.re + w.re, z.im + w.im}; }
Complex operator-(Complex z, Complex w) { return {z.re - w.re, z.im - w.im}; }
Complex operator*(Complex z, Complex w) { return complex_product(z, w, std::multiplies()); }

Complex complex_product(Complex z, Complex w, const std::function<Expr(Expr, Expr)>& times) {
  return {times(z.re, w.re) - times(z.im, w.im), times(z.re, w.im) + times(z.im, w.re)};
}

Complex operator/(Complex z, Complex w) {
  const Complex quotient = finite_quotient(z, w);
  // Where that gives only NaNs, C asks for an infinity or a zero.
  Complex limit = quotient;
  limit = select(is_infinite(w) & is_finite(z), scaled(z * conjugate(direction(w)), 0), limit);
  limit =
      select(is_infinite(z) & is_finite(w), scaled(direction(z) * conjugate(w), HUGE_VAL), limit);
  limit = select(is_zero(w), scaled(z, copy_sign(HUGE_VAL, w.re)), limit);
  return select(is_nan(quotient.re) & is_nan(quotient.im), limit, quotient);
}

Complex select(Expr condition, Complex z, Complex w) {
  return {select(condition, z.re, w.re), select(condition, z.im, w.im)};
}

Complex minimum(Complex z, Complex w) { return select(precedes(z, w), z, w); }
Complex maximum(Complex z, Complex w) { return select(precedes(w, z), z, w); }

Complex conjugate(Complex z) { return {z.re, -z.im}; }

Complex square(Complex z) {
  const Expr re =
      select(is_finite(z.re) & (abs(z.re) == abs(z.im)), 0, (z.re - z.im) * (z.re + z.im));
  return {re, 2 * (z.re * z.im)};
}

Complex sign(Complex z) {
  z = scaled(z, headroom(z));
  const Expr length = hypot(z.re, z.im);
  return select(length == 0, z, {z.re / length, z.im / length});
}

Complex sqrt(Complex z) {
  // Scaling by a square keeps the sum below clear of both overflow and the subnormals.
  const Expr is_large = largest_part(z) > 1;
  const Expr factor = select(is_large, z.re.like(0x1p-2), 0x1p54);
  const Expr re = abs(z.re) * factor;
  const Expr larger =
      sqrt((re + hypot(re, z.im * factor)) * 0.5) * select(is_large, z.re.like(0x1p1), 0x1p-27);
  const Expr smaller = select(larger == 0, 0, abs(z.im) / (2 * larger));
  const Expr is_left = z.re < 0;
  const Complex root = {select(is_left, smaller, larger),
                        copy_sign(select(is_left, larger, smaller), z.im)};
  return select(is_infinite(z.im), {HUGE_VAL, z.im}, root);
}

Complex rsqrt(Complex z) {
  const Complex root = sqrt(z);
  const Expr length = hypot(root.re, root.im);
  const Complex result = {select(length == 0, HUGE_VAL, root.re / length / length),
                          -root.im / length / length};
  return select(is_infinite(z), {0, copy_sign(0, -z.im)}, result);
}

Complex cbrt(Complex z) {
  const Complex near = scaled(z, headroom(z));
  const Expr root = Expr::apply(ScalarOp::Cbrt, {hypot(near.re, near.im)});
  return polar(select(is_huge(z), root / std::cbrt(kHeadroom), root), atan2(z.im, z.re) / 3);
}

Complex exp(Complex z) {
  // The modulus may overflow although the parts do not, so it can come in two factors.
  const Expr is_large = z.re > 64;
  const Expr first = exp(select(is_large, z.re * 0.5, z.re));
  const Expr second = select(is_large, first, 1);
  const Complex result = {cos(z.im) * first * second,
                          select(z.im == 0, z.im, sin(z.im) * first * second)};
  return select((z.re == -HUGE_VAL) & ~is_finite(z.im), {0, 0}, result);
}

Complex expm1(Complex z) {
  const Complex whole = exp(z);
  const Expr half_sine = sin(z.im * 0.5);
  const Expr near_zero = expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine;
  return {select(abs(z.re) < 1, near_zero, whole.re - 1), whole.im};
}

Complex log(Complex z) { return {log_modulus(z), atan2(z.im, z.re)}; }

Complex log1p(Complex z) {
  const Complex whole = log(Complex(z.re + 1, z.im));
  const Expr near_zero = log1p(z.re * (z.re + 2) + z.im * z.im) * 0.5;
  return {select(largest_part(z) < 0.5, near_zero, whole.re), whole.im};
}

Complex logistic(Complex z) {
  const Complex decay = exp(-z);
  return one_like(z) / Complex(decay.re + 1, decay.im);
}

// The exponent magnifies the logarithm's error, so both are f64.
Complex power(Complex z, Complex w) {
  const Complex general = exp(w.to(kF64) * log(z.to(kF64))).to(z.re.element());
  const Expr vanishes = is_zero(z) & (w.re > 0) & (w.im == 0);
  const Expr is_one = is_zero(w) | ((z.re == 1) & (z.im == 0));
  return select(is_one, {1, 0}, select(vanishes, {0, 0}, general));
}

Complex sinh(Complex z) { return {scale(sinh(z.re), cos(z.im)), scale(sin(z.im), cosh(z.re))}; }
Complex cosh(Complex z) { return {cosh(z.re) * cos(z.im), scale(sin(z.im), sinh(z.re))}; }

// Kahan's form, which has no cancellation near the poles.
Complex tanh(Complex z) {
  const Expr tangent = tan(z.im);
  const Expr secant_squared = 1 + tangent * tangent;
  const Expr s = sinh(z.re);
  const Expr divisor = 1 + secant_squared * s * s;
  const Complex moderate = {secant_squared * s * sqrt(1 + s * s) / divisor, tangent / divisor};
  const Complex saturated = {copy_sign(1, z.re),
                             scale(exp(-2 * abs(z.re)), 4 * tangent / secant_squared)};
  return select(abs(z.re) > 20, saturated, moderate);
}

Complex sin(Complex z) { return over_i(sinh(times_i(z))); }
Complex cos(Complex z) { return cosh(times_i(z)); }
Complex tan(Complex z) { return over_i(tanh(times_i(z))); }

// These three are Kahan's too: products of two square roots give each part without cancellation.
Complex asin(Complex z) {
  const Complex x = bounded(z);
  const Complex a = sqrt(Complex(1 - x.re, -x.im));
  const Complex b = sqrt(Complex(1 + x.re, x.im));
  return {atan2(x.re, a.re * b.re - a.im * b.im), unbounded(z, asinh(a.re * b.im - a.im * b.re))};
}

Complex acos(Complex z) {
  const Complex x = bounded(z);
  const Complex a = sqrt(Complex(1 - x.re, -x.im));
  const Complex b = sqrt(Complex(1 + x.re, x.im));
  return {2 * atan2(a.re, b.re), unbounded(z, asinh(a.im * b.re - a.re * b.im))};
}

Complex acosh(Complex z) {
  const Complex angle = acos(z);
  return {abs(angle.im), copy_sign(angle.re, z.im)};
}

Complex atanh(Complex z) {
  const Expr x = abs(z.re);
  const Expr distance = hypot(1 - x, z.im);
  const Expr ratio = 4 * (x / distance / distance);
  const Expr re =
      select(is_infinite(ratio), (std::numbers::ln2 - log(distance)) * 0.5, log1p(ratio) * 0.25);
  // Both arguments of atan2 are divided by the distance from 1, so that no square overflows.
  const Expr y = z.im / distance;
  const Expr im =
      select(distance == 0, z.im, atan2(2 * y, (1 - x) / distance * (1 + x) - y * z.im));
  // Far out, it is 1 / z and a quarter turn.
  const Expr inverse = select(is_infinite(z), 0, finite_quotient(one_like(z), z).re);
  return select(is_infinite(z) | is_huge(z),
                {copy_sign(inverse, z.re), copy_sign(std::numbers::pi / 2, z.im)},
                {copy_sign(re, z.re), im * 0.5});
}

Complex asinh(Complex z) { return over_i(asin(times_i(z))); }
Complex atan(Complex z) { return over_i(atanh(times_i(z))); }

Complex atan2(Complex y, Complex x) {
  const Complex a = x.to(kF64);
  const Complex b = y.to(kF64);
  return over_i(log((a + times_i(b)) / sqrt(a * a + b * b))).to(x.re.element());
}

}  // namespace tenon::importing
