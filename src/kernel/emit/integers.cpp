#include "kernel/emit/integers.h"

#include <algorithm>

namespace tenon::kernel {
namespace {

using loops::Value;
using enum ScalarOp;

constexpr int kLimbBits = 32;
// A product of more limbs than this is a loop, whose code grows only linearly.
constexpr size_t kMostUnrolledLimbs = 8;

ElementType integer(int bits, bool is_signed) {
  return is_signed ? signed_integer(bits) : unsigned_integer(bits);
}

}  // namespace

int machine_width(int bits) {
  if (bits > 64) return (bits + kLimbBits - 1) / kLimbBits * kLimbBits;
  return static_cast<int>(std::bit_ceil<unsigned>(std::max(bits, 8)));
}

int IntegerBuilder::width(const Number& x) const {
  return x.is_wide() ? kLimbBits * static_cast<int>(x.limbs.size())
                     : b_.type(x.value()).element.bits;
}

Value IntegerBuilder::with(ScalarOp op, Value x, int64_t constant) {
  return b_.compute(op, {x, b_.constant(Scalar::from_int(b_.type(x).element, constant))});
}

// The limb that stands above the highest.
Value IntegerBuilder::extension(const Number& x) {
  return x.is_signed ? with(ShiftRightSign, x.limbs.back(), kLimbBits - 1) : limb(0);
}

Number IntegerBuilder::resize(const Number& x, int bits, bool is_signed) {
  if (bits <= 64) {
    Value low = x.value();
    if (x.is_wide() && bits == 64) {
      low = b_.compute(
          Or, {b_.convert(low, kU64), with(ShiftLeft, b_.convert(x.limbs[1], kU64), kLimbBits)});
    }
    return {{b_.convert(low, integer(bits, is_signed))}, is_signed};
  }
  Number wide = x;
  if (!x.is_wide()) {
    const Value word = b_.convert(x.value(), kU64);
    wide.limbs = {b_.convert(word, kU32), b_.convert(with(ShiftRightZero, word, kLimbBits), kU32)};
  }
  const size_t count = bits / kLimbBits;
  wide.limbs.resize(count, count > wide.limbs.size() ? extension(wide) : loops::kNoValue);
  wide.is_signed = is_signed;
  return wide;
}

Number IntegerBuilder::wrap(const Number& x, int bits, bool is_signed) {
  if (bits >= width(x)) return x;
  const int each = x.is_wide() ? kLimbBits : width(x);
  Number low = {{x.limbs.begin(), x.limbs.begin() + (bits + each - 1) / each}, is_signed};
  if (const int spare = (each - bits % each) % each; spare > 0) {
    Value& top = low.limbs.back();
    top = is_signed ? with(ShiftRightSign, with(ShiftLeft, top, spare), spare)
                    : with(And, top, static_cast<int64_t>((uint64_t{1} << (each - spare)) - 1));
  }
  if (low.limbs.size() < x.limbs.size()) low.limbs.resize(x.limbs.size(), extension(low));
  return {low.limbs, x.is_signed};
}

// a + b * factor + has_carry, where the factor is a limb, or 1 if there is none.
IntegerBuilder::Limbs IntegerBuilder::add(const Limbs& a, const Limbs& b, Value factor,
                                          bool has_carry) {
  Limbs sum;
  Value carry = b_.constant(Scalar::from_bits(kU64, has_carry));
  for (size_t k = 0; k < a.size(); ++k) {
    Value term = b_.convert(b[k], kU64);
    if (factor != loops::kNoValue) term = b_.compute(Multiply, {term, b_.convert(factor, kU64)});
    const Value total = b_.compute(Add, {b_.compute(Add, {b_.convert(a[k], kU64), term}), carry});
    sum.push_back(b_.convert(total, kU32));
    carry = with(ShiftRightZero, total, kLimbBits);
  }
  return sum;
}

std::vector<Number> IntegerBuilder::iterate(
    int count, const std::vector<Number>& first,
    const std::function<std::vector<Number>(const std::vector<Number>&)>& step) {
  std::vector<loops::Variable> variables;
  for (const Number& x : first) {
    for (const Value each : x.limbs) variables.push_back(b_.variable(b_.splat(each, b_.lanes())));
  }
  const auto current = [&] {
    std::vector<Number> state = first;
    auto variable = variables.begin();
    for (Number& x : state) {
      for (Value& each : x.limbs) each = b_.read(*variable++);
    }
    return state;
  };
  b_.loop(0, count, [&](const Dim&) {
    auto variable = variables.begin();
    for (const Number& x : step(current())) {
      for (const Value each : x.limbs) b_.write(*variable++, each);
    }
  });
  return current();
}

Number IntegerBuilder::multiply(const Number& a, const Number& b) {
  const size_t count = a.limbs.size();
  Number product = {Limbs(count, limb(0)), a.is_signed};
  if (count > kMostUnrolledLimbs) {
    return iterate(static_cast<int>(count), {product, a, b},
                   [&](const std::vector<Number>& x) -> std::vector<Number> {
                     return {{add(x[0].limbs, x[1].limbs, x[2].value(), false)},
                             shift(x[1], kLimbBits),
                             shift(x[2], -kLimbBits)};
                   })[0];
  }
  for (size_t k = 0; k < count; ++k) {
    const auto upper = product.limbs.begin() + static_cast<std::ptrdiff_t>(k);
    std::ranges::copy(add({upper, product.limbs.end()}, a.limbs, b.limbs[k], false), upper);
  }
  return product;
}

// A bit at a time. The remainder is a limb wider, so that doubling it loses nothing.
Number IntegerBuilder::divide(const Number& a, const Number& b, bool wants_remainder) {
  const int bits = width(a);
  const auto size = [&](const Number& x) { return Number{compute(Abs, x).limbs}; };
  const Number divisor = resize(size(b), bits + kLimbBits, false);
  const Number zero = {Limbs(divisor.limbs.size(), limb(0))};
  const std::vector<Number> last =
      iterate(bits, {size(a), zero}, [&](const std::vector<Number>& x) -> std::vector<Number> {
        Number rest = shift(x[1], 1);
        rest.limbs[0] =
            b_.compute(Or, {rest.value(), with(ShiftRightZero, x[0].limbs.back(), kLimbBits - 1)});
        const Number less = compute(Subtract, rest, divisor);
        const Value goes = with(Equal, less.limbs.back(), 0);
        Number quotient = shift(x[0], 1);
        quotient.limbs[0] = b_.compute(Or, {quotient.value(), b_.convert(goes, kU32)});
        return {quotient, select(goes, less, rest)};
      });
  Number result = resize(last[wants_remainder], bits, a.is_signed);
  if (!a.is_signed) return result;
  const Value sign = wants_remainder ? extension(a) : b_.compute(Xor, {extension(a), extension(b)});
  return select(with(NotEqual, sign, 0), compute(Negate, result), result);
}

Number IntegerBuilder::compute(ScalarOp op, const Number& a, const Number& b) {
  if (!a.is_wide()) return {{b_.compute(op, {a.value(), b.value()})}, a.is_signed};
  if (op == Add || op == Subtract) {
    return {
        add(a.limbs, op == Add ? b.limbs : compute(Not, b).limbs, loops::kNoValue, op == Subtract),
        a.is_signed};
  }
  if (op == Multiply) return multiply(a, b);
  if (op == Divide || op == Remainder) return divide(a, b, op == Remainder);
  if (op == Minimum || op == Maximum)
    return select(compare(Less, a, b), op == Minimum ? a : b, op == Minimum ? b : a);
  Number result = a;
  for (size_t k = 0; k < a.limbs.size(); ++k)
    result.limbs[k] = b_.compute(op, {a.limbs[k], b.limbs[k]});
  return result;
}

Number IntegerBuilder::compute(ScalarOp op, const Number& x) {
  if (x.is_wide() && op == Negate)
    return compute(Subtract, {Limbs(x.limbs.size(), limb(0)), x.is_signed}, x);
  if (x.is_wide() && op == Abs)
    return x.is_signed ? select(with(NotEqual, extension(x), 0), compute(Negate, x), x) : x;
  Number result = x;
  for (Value& each : result.limbs) each = b_.compute(op, {each});
  return result;
}

Value IntegerBuilder::compare(ScalarOp op, const Number& a, const Number& b) {
  Value result = b_.compute(op, {a.value(), b.value()});
  for (size_t k = 1; k < a.limbs.size(); ++k) {
    const ElementType type = a.is_signed && k + 1 == a.limbs.size() ? kI32 : kU32;
    const Value x = b_.bitcast(a.limbs[k], type);
    const Value y = b_.bitcast(b.limbs[k], type);
    result = b_.compute(Select, {b_.compute(Equal, {x, y}), result, b_.compute(op, {x, y})});
  }
  return result;
}

Number IntegerBuilder::select(Value condition, const Number& a, const Number& b) {
  Number result = a;
  for (size_t k = 0; k < a.limbs.size(); ++k)
    result.limbs[k] = b_.compute(Select, {condition, a.limbs[k], b.limbs[k]});
  return result;
}

Number IntegerBuilder::shift(const Number& x, int64_t amount) {
  amount = std::clamp<int64_t>(amount, -width(x), width(x));
  if (amount == 0) return x;
  if (!x.is_wide()) {
    return {{with(amount > 0    ? ShiftLeft
                  : x.is_signed ? ShiftRightSign
                                : ShiftRightZero,
                  x.value(), std::abs(amount))},
            x.is_signed};
  }
  const Value below = limb(0);
  const Value above = extension(x);
  const auto at = [&](int64_t k) {
    return k < 0 ? below : k < std::ssize(x.limbs) ? x.limbs[k] : above;
  };
  Number result = x;
  for (int64_t k = 0; k < std::ssize(x.limbs); ++k) {
    const int64_t first_bit = kLimbBits * k - amount;
    const int64_t source = first_bit >> 5;
    const int64_t offset = first_bit & (kLimbBits - 1);
    result.limbs[k] = offset == 0
                          ? at(source)
                          : b_.compute(Or, {with(ShiftRightZero, at(source), offset),
                                            with(ShiftLeft, at(source + 1), kLimbBits - offset)});
  }
  return result;
}

Number IntegerBuilder::shift(const Number& x, Value amount, bool is_left) {
  if (!x.is_wide()) {
    const ScalarOp op = is_left ? ShiftLeft : x.is_signed ? ShiftRightSign : ShiftRightZero;
    return {{b_.compute(op, {x.value(), b_.convert(amount, b_.type(x.value()).element)})},
            x.is_signed};
  }
  Number result = x;
  for (int step = 1; step <= width(x); step *= 2) {
    result = select(with(NotEqual, with(And, amount, step), 0),
                    shift(result, is_left ? step : -step), result);
  }
  return result;
}

Value IntegerBuilder::count_ones(const Number& x) {
  Value total = limb(0);
  for (const Value each : x.limbs)
    total = b_.compute(Add, {total, b_.convert(b_.compute(CountOnes, {each}), kU32)});
  return total;
}

Value IntegerBuilder::bit_length(const Number& x) {
  Value length = limb(0);
  uint32_t end = 0;
  for (const Value each : x.limbs) {
    end += b_.type(each).element.bits;
    const Value own =
        b_.compute(Subtract, {limb(end), b_.convert(b_.compute(LeadingZeros, {each}), kU32)});
    length = b_.compute(Select, {with(Equal, each, 0), length, own});
  }
  return length;
}

}  // namespace tenon::kernel
