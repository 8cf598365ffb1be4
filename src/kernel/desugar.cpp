#include "kernel/desugar.h"

#include <cmath>

#include "kernel/arithmetic.h"
#include "kernel/constants.h"

namespace tenon::kernel {
namespace {

Type plain(const Type& type) { return type.is_float() || type.is_bool() ? type : raw(type); }

// Both sides are safe to evaluate.
Expr choose(const Expr& condition, const Expr& then, const Expr& otherwise) {
  Node node = *select(condition, then, otherwise).get();
  node.is_lazy = false;
  return make_node(std::move(node));
}

Expr real(const Type& type, double value) {
  return make_node({.op = Op::Literal, .type = type, .real = value});
}
Expr typed_real(const Type& type, double value) { return cast(type, real(type, value)); }
Expr scaled(const Expr& x, int exponent) { return exponent == 0 ? x : x << exponent; }

// x has `fraction` bits after its point.
Expr fit(Expr x, int fraction, const Type& type) {
  const int dropped = fraction - type.fraction;
  if (dropped <= 0) {
    x = scaled(x, -dropped);
  } else if (type.rounding == RoundingMode::Truncate) {
    x = x >> dropped;
  } else {
    const Expr half = power_of_two(dropped - 1);
    x = (x + (type.rounding == RoundingMode::Nearest ? half
              : type.rounding == RoundingMode::Even
                  ? half - 1 + (x >> dropped & 1)
                  : choose(x < 0, power_of_two(dropped) - 1, 0))) >>
        dropped;
  }
  if (type.overflow == OverflowMode::Saturate && !x->range.fits(type)) {
    x = clamp(x, min_value(raw(type)), max_value(raw(type)));
  }
  return cast(raw(type), x);
}

// x >> amount, with its lowest bit set if any that was lost was. Rounding that is rounding x.
Expr shift_to_odd(const Expr& x, const Expr& amount) {
  const Expr kept = x >> amount;
  return kept | (cast(x->type, kept << amount) != x);
}

Expr from_float(const Expr& x, const Type& declared) {
  const Type type = modes_for_float(declared);
  if (type.fraction == 0 && type.rounding == RoundingMode::Zero && type.bits <= 64) {
    return fit(cast(exact_type(type.is_signed(), storage_of(type).element.bits), x), 0, type);
  }
  constexpr int kGuardBits = 2, kMantissaBits = 52, kInfinite = 0x7ff, kBias = 1023;
  const Expr word = reinterpret(UInt(64), x->type.bits == 64 ? x : cast(Float(64), x));
  const Expr exponent = word >> kMantissaBits & kInfinite;
  const Expr stored = cast(UInt(kMantissaBits), word);
  const Expr mantissa = stored | (exponent != 0) << kMantissaBits;
  const int farthest = type.bits + kGuardBits + 1;
  const Expr amount =
      choose(exponent == kInfinite, farthest,
             maximum(exponent, 1) - (kBias + kMantissaBits - type.fraction - kGuardBits));
  const Expr size = choose(amount >= 0, mantissa << clamp(amount, 0, farthest),
                           shift_to_odd(mantissa, clamp(-amount, 0, 63)));
  const Expr value =
      choose(exponent == kInfinite && stored != 0, 0, choose((word >> 63) != 0, -size, size));
  return fit(value, type.fraction + kGuardBits, type);
}

Expr to_float(const Expr& x, int fraction, const Type& type) {
  constexpr int kLongestExactScale = 100;
  if (x->needed_type().bits <= 64 &&
      (fraction == 0 || (type.bits >= 32 && fraction < kLongestExactScale))) {
    const Expr whole = cast(type, x);
    return fraction == 0 ? whole : whole * typed_real(type, std::ldexp(1, -fraction));
  }
  // The leading bits, rounded to odd, so that only the last conversion rounds.
  const int kept = type.bits == 64 ? 64 : 53;
  const Expr size = abs(x);
  const Expr lost = maximum(apply(Op::BitLength, {size}) - kept, 0);
  const Expr top = size >> lost;
  const Expr is_inexact = popcount(top) != popcount(size);
  const Expr exponent = clamp(lost - fraction, -2000, 2000);
  const auto power = [](const Expr& n) {
    return reinterpret(Float(64), cast(UInt(64), (n + 1023) << 52));
  };
  const Expr magnitude = cast(Float(64), cast(UInt(kept), top | is_inexact)) *
                         power(exponent >> 1) * power(exponent - (exponent >> 1));
  return cast(type, choose(x < 0, -magnitude, magnitude));
}

Expr convert_plain(const Node& node, const Expr& x, const Type& from) {
  const Expr& given = node.operands[0];
  if (given->op == Op::Literal) {
    if (node.type.is_float()) return real(node.type, given->real);
    if (const std::optional<uint64_t> bits = stored_bits(given, node.type))
      return cast(raw(node.type), *bits);
    if (!std::isfinite(given->real))
      return from_float(typed_real(Float(64), given->real), node.type);
    const Expr exact = exact_constant(given->real);
    return fit(desugar({exact})[0], exact->type.fraction, modes_for_float(node.type));
  }
  if (from.is_float()) return node.type.is_float() ? cast(node.type, x) : from_float(x, node.type);
  return node.type.is_float() ? to_float(x, from.fraction, node.type)
                              : fit(x, from.fraction, node.type);
}

Expr divide(const Expr& a, const Expr& b) {
  const bool may_be_zero = !b->range.is_known || (b->range.low <= 0 && b->range.high >= 0);
  return may_be_zero ? choose(b == 0, 0, a / b) : a / b;
}

Expr divide_down(Op op, const Expr& a, const Expr& b) {
  const bool wants_quotient = op == Op::FloorDivide;
  if (const int64_t n = b.constant().value_or(0); n > 0 && std::has_single_bit<uint64_t>(n)) {
    return wants_quotient ? a >> std::countr_zero<uint64_t>(n) : a & (n - 1);
  }
  const Expr remainder = apply(Op::Remainder, {a, b});
  if (!a->range.may_be_negative() && !b->range.may_be_negative())
    return wants_quotient ? divide(a, b) : remainder;
  const Expr went_up = (remainder < 0 && b > 0) || (remainder > 0 && b < 0);
  return wants_quotient ? divide(a, b) - went_up : remainder + choose(went_up, b, 0);
}

Expr divide_floats_down(Op op, const Expr& a, const Expr& b) {
  if (op == Op::FloorDivide) return math("floor", {a / b});
  const Expr remainder = apply(Op::Remainder, {a, b});
  const Expr zero = typed_real(a->type, 0);
  return choose(remainder != zero && (remainder < zero) != (b < zero), remainder + b, remainder);
}

// `node` has the operands as they were, and `x` has them as plain numbers.
Expr lower(const Node& node, const Exprs& x) {
  const auto type_of = [&](size_t i) -> const Type& { return node.operands[i]->type; };
  if (node.op == Op::Cast) return convert_plain(node, x[0], type_of(0));
  if (node.op == Op::Reinterpret) {
    return node.type.is_float() || type_of(0).is_float() ? reinterpret(plain(node.type), x[0])
                                                         : cast(raw(node.type), x[0]);
  }
  if (node.op == Op::Bits) {
    const Type bits = exact_type(false, type_of(0).bits);
    return cast(node.type,
                (type_of(0).is_float() ? reinterpret(bits, x[0]) : cast(bits, x[0])) >> x[1]);
  }
  if (x.back()->type.is_float()) return divide_floats_down(node.op, x[0], x[1]);
  const int fraction =
      std::max(type_of(node.op == Op::Select).fraction, type_of(x.size() - 1).fraction);
  const auto aligned = [&](size_t i) { return scaled(x[i], fraction - type_of(i).fraction); };
  switch (node.op) {
    case Op::Multiply:
    case Op::Negate:
    case Op::Abs:
    case Op::Not:
    case Op::ShiftLeft:
    case Op::ShiftRight:
    case Op::CountOnes:
    case Op::BitLength: return apply(node.op, x);
    case Op::Divide: return divide(scaled(x[0], type_of(1).fraction), x[1]);
    case Op::FloorDivide:
    case Op::Modulo: return divide_down(node.op, aligned(0), aligned(1));
    case Op::Select: {
      Node choice = *choose(x[0], aligned(1), aligned(2)).get();
      choice.is_lazy = node.is_lazy;
      return make_node(std::move(choice));
    }
    default: return apply(node.op, {aligned(0), aligned(1)});
  }
}

bool is_arithmetic(const Node& node) {
  if (node.op < Op::Cast || node.op > Op::Select) return false;
  const bool is_plain_float =
      node.op >= Op::Add && node.op != Op::Bits && node.operands.back()->type.is_float();
  return !is_plain_float || node.op == Op::FloorDivide || node.op == Op::Modulo;
}

// The same value, with the plain type and the range of the node that it stands for.
Expr retagged(const Expr& x, const Node& node) {
  const Type type = plain(node.type);
  if (type.is_bool()) return truth(x);
  if (x->type == type &&
      (type.is_float() || !node.range.is_known || x->range.is_within(node.range)))
    return x;
  if (x->op == Op::Index) return cast(type, x);
  return make_node({.op = Op::Cast,
                    .type = type,
                    .operands = {x},
                    .range = x->range.is_within(node.range) ? x->range : node.range});
}

}  // namespace

Exprs desugar(const Exprs& roots) {
  return rewrite(roots, [](const Expr& old, const Node& node) {
    if (is_arithmetic(*old.get())) return retagged(lower(*old.get(), node.operands), node);
    Node same = node;
    same.type = plain(node.type);
    same.is_unproved = false;
    return make_node(std::move(same));
  });
}

Expr expand(const Node& node) {
  Exprs x;
  for (const Expr& operand : node.operands) {
    x.push_back(operand->type.fraction > 0 ? raw_bits(operand) : operand);
  }
  const Expr bits = retagged(lower(node, x), node);
  return node.type.fraction > 0
             ? reinterpret(
                   exact_type(node.type.is_signed(), node.type.integer_bits(), node.type.fraction),
                   bits)
             : bits;
}

}  // namespace tenon::kernel
