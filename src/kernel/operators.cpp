// The public spellings of the ops.

#include "kernel/arithmetic.h"
#include "kernel/places.h"

namespace tenon::kernel {
namespace {

// No array that fits in memory has a longer axis, and sums of a few such sizes fit in 64 bits.
constexpr int64_t kLargestSize = (int64_t{1} << 48) - 1;

}  // namespace

Expr::Expr(bool value) : Expr(holds(value ? 0 : -1)) {}
Expr::Expr(double value) : Expr(make_node({.op = Op::Literal, .type = Float(32), .real = value})) {}

Expr Expr::integer(uint64_t bits, bool is_negative) {
  const auto value = static_cast<int64_t>(bits);
  if (value < 0 && !is_negative) return cast(UInt(64), value);
  return index_expr(value, Range(value, value).type());
}

const Type& Expr::dtype() const { return node_->type; }

std::optional<int64_t> Expr::constant() const {
  return node_->op == Op::Index ? node_->dims[0].constant() : std::nullopt;
}

std::string Axis::name() const { return info(symbol_of(*this)).name; }

Expr var(const std::string& name, const Type& dtype, const Where& where) {
  if (dtype != Int(32) && dtype != Int(64)) {
    fail(locate(where),
         "the size {} is {}, expected Int(32) or Int(64); any other scalar is a placeholder of "
         "shape ()",
         name, dtype);
  }
  const int64_t largest = dtype.bits == 32 ? INT32_MAX : kLargestSize;
  return symbol_expr(declare({name, SymbolInfo::Size, 0, largest + 1, dtype, locate(where)}));
}

Expr operator+(const Expr& a, const Expr& b) { return apply(Op::Add, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return apply(Op::Subtract, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return apply(Op::Multiply, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return apply(Op::Divide, {a, b}); }
Expr operator%(const Expr& a, const Expr& b) { return apply(Op::Modulo, {a, b}); }
Expr floor_div(const Expr& a, const Expr& b) { return apply(Op::FloorDivide, {a, b}); }
Expr operator-(const Expr& x) { return apply(Op::Negate, {x}); }
Expr operator&(const Expr& a, const Expr& b) { return apply(Op::And, {a, b}); }
Expr operator|(const Expr& a, const Expr& b) { return apply(Op::Or, {a, b}); }
Expr operator^(const Expr& a, const Expr& b) { return apply(Op::Xor, {a, b}); }
Expr operator~(const Expr& x) { return apply(Op::Not, {x}); }
Expr operator<<(const Expr& x, const Expr& amount) { return apply(Op::ShiftLeft, {x, amount}); }
Expr operator>>(const Expr& x, const Expr& amount) { return apply(Op::ShiftRight, {x, amount}); }
Expr operator==(const Expr& a, const Expr& b) { return apply(Op::Equal, {a, b}); }
Expr operator!=(const Expr& a, const Expr& b) { return apply(Op::NotEqual, {a, b}); }
Expr operator<(const Expr& a, const Expr& b) { return apply(Op::Less, {a, b}); }
Expr operator<=(const Expr& a, const Expr& b) { return apply(Op::LessEqual, {a, b}); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr operator&&(const Expr& a, const Expr& b) { return truth(a) & truth(b); }
Expr operator||(const Expr& a, const Expr& b) { return truth(a) | truth(b); }
Expr operator!(const Expr& x) { return ~truth(x); }

Expr minimum(const Expr& a, const Expr& b) { return apply(Op::Minimum, {a, b}); }
Expr maximum(const Expr& a, const Expr& b) { return apply(Op::Maximum, {a, b}); }
Expr clamp(const Expr& x, const Expr& low, const Expr& high) {
  return minimum(maximum(x, low), high);
}
Expr abs(const Expr& x) { return apply(Op::Abs, {x}); }
Expr popcount(const Expr& x) { return apply(Op::CountOnes, {x}); }

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return apply(Op::Select, {condition, then, otherwise});
}

Expr min_value(const Type& dtype) {
  if (dtype.is_float()) return cast(dtype, -std::numeric_limits<double>::infinity());
  return reinterpret(dtype,
                     cast(raw(dtype), dtype.is_signed() ? -power_of_two(dtype.bits - 1) : 0));
}

Expr max_value(const Type& dtype) {
  if (dtype.is_float()) return cast(dtype, std::numeric_limits<double>::infinity());
  return reinterpret(dtype, cast(raw(dtype), power_of_two(dtype.bits - dtype.is_signed()) - 1));
}

}  // namespace tenon::kernel
