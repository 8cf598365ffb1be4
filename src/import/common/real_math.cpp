#include "import/common/real_math.h"

#include <cmath>
#include <numbers>

namespace tenon::importing {
namespace {

// Above this, x * x + 1 is x * x in both f32 and f64.
constexpr double kHuge = 0x1p28;

// exp(x) / 2, which is finite a little beyond where exp(x) is.
Expr half_exp(Expr x) {
  const Expr root = exp(x * 0.5);
  return root * 0.5 * root;
}

// log(x + sqrt(x^2 + 1)) or log(x + sqrt(x^2 - 1)), given that sum less 1, which may overflow.
Expr log_of_sum_with_root(Expr x, Expr less_one) {
  const Expr is_huge = x >= kHuge;
  return log1p(select(is_huge, x - 1, less_one)) + select(is_huge, x.like(std::numbers::ln2), 0);
}

// GELU's gate goes from -1 to 1, with this slope at 0.
constexpr double kGateSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGateCubic = 0.044715;
Expr gelu_gate(Expr x) { return erf(x * (std::numbers::sqrt2 / 2)); }
Expr approximate_gelu_gate(Expr x) { return tanh(kGateSlope * (x + kGateCubic * (x * x * x))); }

Expr integer_power(Expr base, Expr exponent) {
  Expr product = base.like(1);
  Expr square = base;
  for (int bit = 0; bit < base.element().bits; ++bit) {
    product = select((exponent & (uint64_t{1} << bit)) != 0, product * square, product);
    square = square * square;
  }
  if (base.element().is_unsigned()) return product;
  // A negative power truncates to 0, unless the base is 1 or -1.
  return select((exponent < 0) & (abs(base) != 1), 0, product);
}

// Whether a division by b that truncates, and leaves `rest`, has rounded up.
Expr has_rounded_up(Expr rest, Expr b) { return (rest != 0) & ((rest < 0) ^ (b < 0)); }

}  // namespace

Expr sign(Expr x) {
  if (x.element().is_integer()) return minimum(maximum(x, -1), 1);
  const Expr wide = widen(x);
  return select(abs(wide) > 0, copy_sign(1, wide), wide).to(x.element());
}

Expr power(Expr base, Expr exponent) {
  return base.element().is_float() ? pow(base, exponent) : integer_power(base, exponent);
}

Expr floored_quotient(Expr a, Expr b) {
  const Expr rest = a % b;
  const Expr excess = has_rounded_up(rest, b).to(a.element());
  if (a.element().is_integer()) return a / b - excess;
  // floor(a / b) would be one too many where the division rounds up to a whole number.
  const Expr whole = round_even((a - rest) / b - excess);
  return select(b == 0, a / b, select(whole == 0, copy_sign(0, a / b), whole));
}

Expr floored_remainder(Expr a, Expr b) {
  const Expr rest = a % b;
  return select(has_rounded_up(rest, b), rest + b, rest);
}

Expr multiply_high(Expr a, Expr b) {
  const ElementType type = a.element();
  if (type.bits < 64) {
    const ElementType wide = {type.kind, static_cast<uint16_t>(2 * type.bits)};
    return ((a.to(wide) * b.to(wide)) >> type.bits).to(type);
  }
  // Long multiplication in 32-bit digits. The upper digits carry the signs.
  constexpr int64_t kDigit = 0xFFFFFFFF;
  const Expr carry = (((a & kDigit) * (b & kDigit)).bits() >> 32).to(type);
  const Expr first = (a >> 32) * (b & kDigit) + carry;
  const Expr second = (a & kDigit) * (b >> 32) + (first & kDigit);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

Expr next_after(Expr from, Expr toward) {
  const ElementType type = from.element();
  const Expr grows = (from < toward) ^ (from < 0);
  Expr next = select(grows, from.bits() + 1, from.bits() - 1).bitcast(type);
  const Expr least = from.bits().like(1).bitcast(type);
  if (type.format().non_finite == NonFinite::NegativeZeroNaN) {
    next = select(~grows & (abs(from) == least), 0, next);
  }
  if (type.format().is_signed) next = select(from == 0, copy_sign(least, toward), next);
  return select(is_nan(from) | is_nan(toward), from + toward, select(from == toward, toward, next));
}

Expr total_order_key(Expr x) {
  if (x.element().bits < 8 || !x.element().format().is_signed) x = x.to(kF32);
  const ElementType type = signed_integer(x.element().bits);
  const Expr bits = x.bitcast(type);
  return select(bits < 0, bits ^ Scalar::highest(type).to_int(), bits);
}

Expr round_away(Expr x) { return Expr::apply(ScalarOp::RoundAway, {x}); }

Expr trunc(Expr x) { return copy_sign(floor(abs(x)), x); }

Expr hypot(Expr a, Expr b) {
  const Expr large = maximum(abs(a), abs(b));
  const Expr ratio = minimum(abs(a), abs(b)) / large;
  const Expr length = select(large == 0, 0, large * sqrt(1 + ratio * ratio));
  return select(is_infinite(a) | is_infinite(b), HUGE_VAL, length);
}

Expr sinh(Expr x) {
  const Expr grown = expm1(abs(x));
  return copy_sign(select(grown < kHuge, (grown + grown / (grown + 1)) * 0.5, half_exp(abs(x))), x);
}

Expr cosh(Expr x) {
  const Expr grown = exp(abs(x));
  return select(grown < kHuge, grown * 0.5 + 0.5 / grown, half_exp(abs(x)));
}

Expr asin(Expr x) { return atan2(x, sqrt((1 - x) * (1 + x))); }
Expr acos(Expr x) { return atan2(sqrt((1 - x) * (1 + x)), x); }
Expr atan(Expr x) { return atan2(x, 1); }

Expr asinh(Expr x) {
  const Expr a = abs(x);
  return copy_sign(log_of_sum_with_root(a, a + a * a / (1 + sqrt(1 + a * a))), x);
}

Expr acosh(Expr x) {
  return select(x < 1, NAN, log_of_sum_with_root(x, (x - 1) + sqrt((x - 1) * (x + 1))));
}

Expr atanh(Expr x) { return copy_sign(log1p(2 * abs(x) / (1 - abs(x))) * 0.5, x); }

Expr log_add_exp(Expr a, Expr b) {
  return maximum(a, b) + log1p(exp(select(a == b, 0, -abs(a - b))));  // two infinities may be equal
}

Expr softplus(Expr x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
Expr gelu(Expr x) { return x * 0.5 * (1 + gelu_gate(x)); }
Expr approximate_gelu(Expr x) { return x * 0.5 * (1 + approximate_gelu_gate(x)); }

Expr gelu_slope(Expr x) { return 0.5 * (1 + gelu_gate(x) + x * kGateSlope * exp(x * x * -0.5)); }

Expr approximate_gelu_slope(Expr x) {
  const Expr gate = approximate_gelu_gate(x);
  return 0.5 * (1 + gate + x * (1 - gate * gate) * kGateSlope * (1 + 3 * kGateCubic * (x * x)));
}

}  // namespace tenon::importing
