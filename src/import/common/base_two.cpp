#include "import/common/base_two.h"

#include <numbers>

namespace tenon::importing {

Expr exp2(Expr x) { return pow(2, x); }

// The exponent of a power of two is read off, so that its logarithm is whole.
Expr log2(Expr x) {
  const Expr estimate = log(x) * std::numbers::log2e;
  const FloatFormat& format = x.element().format();
  const Expr fraction = x.bits() << (format.exponent_bits + 1);
  return select(fraction == 0, round_even(estimate), estimate);
}

Complex exp2(Complex z) {
  return exp(z.map([](Expr x) { return x * std::numbers::ln2; }));
}

Complex log2(Complex z) {
  return log(z).map([](Expr x) { return x / std::numbers::ln2; });
}

}  // namespace tenon::importing
