#include "kernel/constants.h"

#include <algorithm>
#include <cmath>

#include "runtime/abi/float_mode.h"
#include "support/scalar.h"

namespace tenon::kernel {
namespace {

// mantissa * 2^exponent, as a whole number of at most 64 bits.
Int128 fit(Int128 mantissa, int64_t exponent, const Type& type) {
  const Range range(type);
  // Farther than this, no bit of the mantissa is left within the type, or beside its point.
  exponent = std::max<int64_t>(exponent, -Range::kMostBits - 2);
  Int128 whole = mantissa;
  if (exponent < 0) {
    const Int128 unit = Int128{1} << -exponent;
    const Int128 bias = type.rounding == RoundingMode::Nearest ? unit / 2
                        : type.rounding == RoundingMode::Even
                            ? unit / 2 - 1 + ((mantissa >> -exponent) & 1)
                        : type.rounding == RoundingMode::Zero && mantissa < 0 ? unit - 1
                                                                              : 0;
    whole = (mantissa + bias) >> -exponent;
  }
  const bool saturates = type.overflow == OverflowMode::Saturate;
  const Int128 modulus = range.high - range.low + 1;
  for (int64_t step = 0; step <= std::clamp<int64_t>(exponent, 0, 65); ++step) {
    if (step > 0) whole *= 2;
    whole = saturates ? std::clamp(whole, range.low, range.high)
                      : ((whole - range.low) & (modulus - 1)) + range.low;
  }
  return whole;
}

}  // namespace

Type modes_for_float(Type type) {
  if (type.fraction > 0) return type;
  type.overflow = OverflowMode::Saturate;
  if (type.rounding == RoundingMode::Truncate) type.rounding = RoundingMode::Zero;
  return type;
}

std::optional<uint64_t> stored_bits(const Expr& x, const Type& type) {
  const runtime::DefaultFloatMode float_mode;  // a kernel is written on its author's thread
  const bool is_real = x->op == Op::Literal;
  const bool is_truth = x->op == Op::Holds && x->dims[0].is_constant();
  const bool is_known = x->range.is_known && x->range.low == x->range.high && !x->is_risky;
  if (type.bits > 64 || !(is_real || is_truth || is_known)) return std::nullopt;
  const Int128 bits = is_truth ? x->dims[0].offset() >= 0 : x->range.low;
  const double real = is_real ? x->real : std::ldexp(static_cast<double>(bits), -x->type.fraction);
  if (type.is_bool()) return real != 0;
  if (type.is_float()) return Scalar::from_double(storage_of(type).element, real).bits;
  if (!is_real) return static_cast<uint64_t>(fit(bits, type.fraction - x->type.fraction, type));
  if (std::isnan(real)) return 0;
  int exponent = 0;
  const double finite = std::isinf(real) ? std::copysign(0x1p1023, real) : real;
  const auto mantissa = static_cast<int64_t>(std::ldexp(std::frexp(finite, &exponent), 53));
  return static_cast<uint64_t>(fit(mantissa, exponent - 53 + type.fraction, modes_for_float(type)));
}

}  // namespace tenon::kernel
