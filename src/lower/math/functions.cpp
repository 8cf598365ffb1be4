#include "lower/math/functions.h"

#include <cmath>

namespace tenon::lower::math {

// Adding a half would carry the number just below a half up to 1.
Expr round_away(Expr x) {
  const double below_half =
      x.element() == kF32 ? std::nextafter(0.5F, 0.0F) : std::nextafter(0.5, 0);
  return copy_sign(floor(abs(x) + below_half), x);
}

Expr remainder(Expr x, Expr y) {
  // Below these, f64 holds the quotient's whole part, and its product with y does not overflow.
  constexpr double kLargeQuotient = 0x1p52, kLargeDividend = 0x1p1022;
  const Expr dividend = abs(x).to(kF64);
  const Expr divisor = abs(y).to(kF64);
  const Expr quotient = floor(dividend / divisor);
  const Expr rest = select(equal(quotient, 0), dividend, residual(dividend, quotient, divisor));
  // The division may have rounded up to a whole number.
  const Expr magnitude = select(rest < 0, rest + divisor, rest);
  Expr is_large = quotient >= kLargeQuotient;
  if (x.element() == kF64) is_large = is_large | (dividend >= kLargeDividend);
  return call_library_where(is_large, "fmod", {x, y}, copy_sign(magnitude.to(x.element()), x));
}

Expr call_library_where(Expr rare, const std::string& name, const std::vector<Expr>& operands,
                        Expr usual) {
  return branch_if_any(rare, usual, [&] {
    std::vector<loops::Value> wide;
    for (const Expr& operand : operands) wide.push_back(operand.to(kF64).value());
    const Expr called = usual.with(
        usual.builder().append(loops::CallMath{name}, std::move(wide), {kF64, usual.type().lanes}));
    return select(rare, called.to(usual.element()), usual);
  });
}

}  // namespace tenon::lower::math
