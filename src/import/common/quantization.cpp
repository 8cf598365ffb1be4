#include "import/common/quantization.h"

#include "import/common/creation.h"
#include "import/common/views.h"

namespace tenon::importing {

Expr quantize(Expr steps, Expr zero, ElementType element, ZeroPoint added) {
  zero = zero.to(steps.element());
  if (element.is_float()) return (steps + zero).to(element);
  if (added == ZeroPoint::BeforeRounding) return round_even(steps + zero).to(element);
  return (round_even(steps) + zero).to(element);
}

Expr dequantize(Expr x, Expr zero, Expr scale) {
  return (x.to(zero.element()) - zero).to(scale.element()) * scale;
}

Expr unpack(Expr words, ElementType element, const Dim& count) {
  const int last = words.rank() - 1, per_word = words.element().bits / element.bits;
  Expr bits = repeat_each(words.bits(), last, per_word, count);
  if (per_word == 1) return bits.bitcast(element);
  if (bits.element().bits < 32) bits = bits.to(kI32);  // vectors of bytes have no such shift
  const Dim shift = mod(axis(last), per_word) * element.bits;
  bits = bits >> iota(bits.builder(), bits.shape(), shift, bits.element());
  return element.is_bool() ? (bits & 1) != 0
                           : bits.to(unsigned_integer(element.bits)).bitcast(element);
}

Expr pack(Expr x, ElementType word) {
  const auto piece = [&](int number) {
    const Expr narrow = index_along(x, x.rank() - 1, number);
    return (x.element().is_bool() ? narrow : narrow.bits()).to(unsigned_integer(word.bits));
  };
  const int bits = x.element().bits;
  Expr whole = piece(0);
  for (int i = 1; i < word.bits / bits; ++i) whole = whole | (piece(i) << i * bits);
  return whole.bitcast(word);
}

}  // namespace tenon::importing
