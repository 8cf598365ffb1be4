#include "lower/math/narrow_floats.h"

#include <cmath>

namespace tenon::lower::math {
namespace {

// Bit patterns of a narrow format.
struct Patterns {
  explicit Patterns(ElementType type)
      : sign(type.format().is_signed ? uint64_t{1} << (type.bits - 1) : 0),
        magnitude((uint64_t{1} << type.bits) - 1 - sign),
        nan(Scalar::from_double(type, NAN).bits),
        overflow(Scalar::from_double(type, INFINITY).bits),
        largest(Scalar::highest(type).bits -
                (type.format().non_finite == NonFinite::Ieee ? 1 : 0)) {}

  uint64_t sign, magnitude;  // masks
  uint64_t nan, overflow;    // what a NaN and an infinity become
  uint64_t largest;          // finite
};

// Whether the target has an instruction from f32 to `type`, and one the other way.
bool narrows_to(ElementType type, const Target& target) {
  return type == kF16 && (target.architecture == Target::AArch64 || target.has("f16c"));
}
bool widens_from(ElementType type, const Target& target) {
  return target.architecture == Target::Portable ? type == kBF16 || type == kF16
                                                 : narrows_to(type, target);
}

Expr decode(Expr x) {
  const FloatFormat& format = x.element().format();
  const FloatFormat& single = kF32.format();
  const Patterns patterns(x.element());
  const Expr bits = x.bits().to(kU32);
  if (x.element() == kBF16) return (bits << 16).as(kF32);

  const auto with_sign = [&](Expr magnitude) {
    return copy_sign(magnitude, (bits << (32 - x.element().bits)).as(kF32));
  };
  const Expr field = bits & patterns.magnitude;
  const Expr aligned = field << (single.mantissa_bits - format.mantissa_bits);
  Expr magnitude = (aligned + ((single.bias - format.bias) << single.mantissa_bits)).as(kF32);
  const Expr count = field.as(kI32);
  if (format.is_signed) {
    const Expr subnormal = count.to(kF32) * std::ldexp(1.0, 1 - format.bias - format.mantissa_bits);
    magnitude = select(count < (1 << format.mantissa_bits), subnormal, magnitude);
  } else {
    magnitude = max(magnitude, std::ldexp(1.0, -format.bias));
  }

  if (patterns.largest < patterns.magnitude) {
    magnitude = select(count > patterns.largest, NAN, magnitude);
  }
  if (format.non_finite == NonFinite::Ieee) {
    magnitude = select(equal(count, patterns.overflow), INFINITY, magnitude);
  } else if (format.non_finite == NonFinite::NegativeZeroNaN) {
    return select(equal(bits, patterns.nan), NAN, with_sign(magnitude));
  }
  return format.is_signed ? with_sign(magnitude) : magnitude;
}

// Drops `count` low bits, rounding to even.
Expr round_off(Expr bits, int count) {
  const Expr is_odd = (bits >> count) & 1;
  return (bits + is_odd + ((uint64_t{1} << (count - 1)) - 1)) >> count;
}

// The pattern of a magnitude, as if the exponent field had no upper end.
Expr round_magnitude(Expr magnitude, const FloatFormat& format) {
  const FloatFormat& wide = magnitude.element().format();
  const int excess = wide.mantissa_bits - format.mantissa_bits;
  const double least_normal = std::ldexp(1.0, 1 - format.bias);
  const Expr rebiased =
      magnitude.bits() - (static_cast<uint64_t>(wide.bias - format.bias) << wide.mantissa_bits);
  const Expr is_small = magnitude < least_normal;
  if (!format.is_signed) {
    // With no mantissa, the even neighbour is always the upper one.
    const Expr normal = (rebiased + (uint64_t{1} << (excess - 1))) >> excess;
    return select(is_small, (magnitude >= 0.75 * least_normal).to(normal.element()), normal);
  }
  // This number's last bit is worth the least subnormal, so adding it rounds.
  const Expr rounder = magnitude.like(std::ldexp(least_normal, excess));
  const Expr normal = round_off(rebiased, excess);
  return select(is_small, (magnitude + rounder).bits() - rounder.bits(), normal);
}

// From f32 or f64.
Expr encode(Expr x, ElementType to) {
  const FloatFormat& format = to.format();
  const Patterns patterns(to);
  const auto finish = [&](Expr bits) { return bits.to(unsigned_integer(to.bits)).as(to); };
  if (to == kBF16 && x.element() == kF32) {
    return finish(select(is_nan(x), (x.bits() >> 16) | patterns.nan, round_off(x.bits(), 16)));
  }

  const Expr rounded = round_magnitude(abs(x), format);
  const Expr magnitude = min(rounded, patterns.overflow);
  if (!format.is_signed) return finish(select(~(x > 0), patterns.nan, magnitude));
  const Expr sign = (x.bits() >> (x.element().bits - to.bits)) & patterns.sign;
  switch (format.non_finite) {
    case NonFinite::Ieee: return finish(select(is_nan(x), patterns.nan, magnitude) | sign);
    case NonFinite::AllOnesNaN: return finish(magnitude | sign);
    case NonFinite::NegativeZeroNaN:
      return finish(select(equal(magnitude, 0), 0, magnitude | sign));
    case NonFinite::None: return finish(select(is_nan(x), 0, magnitude | sign));
  }
  TENON_BUG("unknown float format");
}

// An integer as a float that `to` rounds as it would round the integer.
Expr to_faithful_float(Expr x, ElementType to) {
  const int bits = x.element().bits;
  if (bits <= 24 || to.format().exponent_bits <= 5)
    return x.to(kF32);  // exact until `to` overflows
  if (bits <= 53) return x.to(kF64);
  // The low bits, which f64 may lack, leave a mark in the one above them.
  constexpr int64_t kLowBits = (1 << 11) - 1;
  const Expr wide = x.to(kF64);
  const Expr marked = (x | ((x & kLowBits) + kLowBits)) & ~kLowBits;
  return select(abs(wide) < 0x1p53, wide, marked.to(kF64));
}

}  // namespace

Expr convert(Expr x, ElementType to, const Target& target) {
  if (x.element() == to) return x;
  if (x.element().is_narrow_float()) {
    x = widens_from(x.element(), target) ? x.to(kF32) : decode(x);
  }
  if (!to.is_narrow_float()) return x.to(to);
  if (!x.element().is_float()) x = to_faithful_float(x, to);
  return x.element() == kF32 && narrows_to(to, target) ? x.to(to) : encode(x, to);
}

Expr round_result(ScalarOp op, Expr x, ElementType to, const Target& target) {
  if (to != kBF16) return convert(x, to, target);
  const auto finish = [&](Expr bits) { return bits.to(unsigned_integer(to.bits)).as(to); };
  using enum ScalarOp;
  switch (op) {
    // Their NaN is an operand's or the default one, whose low half is zero and cannot carry.
    case Add:
    case Subtract:
    case Multiply:
    case Divide:
    case Sqrt: return finish(round_off(x.bits(), 16));
    // These need no rounding.
    case Minimum:
    case Maximum:
    case Floor:
    case Ceil:
    case RoundEven: return finish(x.bits() >> 16);
    default: return convert(x, to, target);
  }
}

}  // namespace tenon::lower::math
