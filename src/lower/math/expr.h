// A value of the loop IR with operators, so that a formula reads as one.
#pragma once

#include <array>
#include <concepts>
#include <span>

#include "loops/builder.h"

namespace tenon::lower::math {

class Expr {
 public:
  // `fuses` says that the target's multiply-add is sure to round only once.
  Expr(loops::Builder& builder, loops::Value value, bool fuses = false)
      : builder_(&builder), value_(value), fuses_(fuses) {}

  loops::Builder& builder() const { return *builder_; }
  bool fuses() const { return fuses_; }
  loops::Value value() const { return value_; }
  loops::Type type() const { return builder_->type(value_); }
  ElementType element() const { return type().element; }
  const FloatFormat& format() const { return element().format(); }

  Expr to(ElementType element) const { return with(builder_->convert(value_, element)); }
  Expr as(ElementType element) const { return with(builder_->bitcast(value_, element)); }
  Expr bits() const { return as(unsigned_integer(element().bits)); }
  Expr signed_bits() const { return as(signed_integer(element().bits)); }

  // A number as a constant of this value's type. An Expr is returned as it is.
  Expr like(std::integral auto number) const { return like(Scalar::from_int(element(), number)); }
  Expr like(double number) const { return like(Scalar::from_double(element(), number)); }
  Expr like(Scalar scalar) const { return with(builder_->constant(scalar, type().lanes)); }
  static Expr like(Expr x) { return x; }

  Expr with(loops::Value value) const { return {*builder_, value, fuses_}; }

 private:
  loops::Builder* builder_;
  loops::Value value_;
  bool fuses_;
};

template <typename T>
concept Operand = std::same_as<T, Expr> || std::is_arithmetic_v<T>;

Expr compute(ScalarOp op, Expr x, Operand auto... others) {
  return x.with(x.builder().compute(op, {x.value(), x.like(others).value()...}));
}

// clang-format off
Expr operator+(Expr a, Operand auto b)  { return compute(ScalarOp::Add, a, b); }
Expr operator-(Expr a, Operand auto b)  { return compute(ScalarOp::Subtract, a, b); }
Expr operator*(Expr a, Operand auto b)  { return compute(ScalarOp::Multiply, a, b); }
Expr operator/(Expr a, Operand auto b)  { return compute(ScalarOp::Divide, a, b); }
Expr operator&(Expr a, Operand auto b)  { return compute(ScalarOp::And, a, b); }
Expr operator|(Expr a, Operand auto b)  { return compute(ScalarOp::Or, a, b); }
Expr operator^(Expr a, Operand auto b)  { return compute(ScalarOp::Xor, a, b); }
Expr operator<(Expr a, Operand auto b)  { return compute(ScalarOp::Less, a, b); }
Expr operator<=(Expr a, Operand auto b) { return compute(ScalarOp::LessEqual, a, b); }
Expr operator>(Expr a, Operand auto b)  { return a.like(b) < a; }
Expr operator>=(Expr a, Operand auto b) { return a.like(b) <= a; }
Expr equal(Expr a, Operand auto b)      { return compute(ScalarOp::Equal, a, b); }
Expr unequal(Expr a, Operand auto b)    { return compute(ScalarOp::NotEqual, a, b); }
Expr min(Expr a, Operand auto b)        { return compute(ScalarOp::Minimum, a, b); }
Expr max(Expr a, Operand auto b)        { return compute(ScalarOp::Maximum, a, b); }
inline Expr operator-(Expr x)           { return compute(ScalarOp::Negate, x); }
inline Expr operator~(Expr x)           { return compute(ScalarOp::Not, x); }
inline Expr abs(Expr x)                 { return compute(ScalarOp::Abs, x); }
inline Expr floor(Expr x)               { return compute(ScalarOp::Floor, x); }
inline Expr copy_sign(Expr x, Expr of)  { return compute(ScalarOp::CopySign, x, of); }
inline Expr is_nan(Expr x)              { return unequal(x, x); }
// clang-format on

inline Expr operator<<(Expr x, int count) {
  return count == 0 ? x : compute(ScalarOp::ShiftLeft, x, count);
}
inline Expr operator>>(Expr x, int count) {
  return compute(x.element().is_signed() ? ScalarOp::ShiftRightSign : ScalarOp::ShiftRightZero, x,
                 count);
}

// Not every target fuses. A formula that needs the exact product uses double_word.h.
Expr multiply_add(Expr a, Operand auto b, Operand auto c) {
  return compute(ScalarOp::MultiplyAdd, a, b, c);
}

Expr select(Expr condition, Operand auto then, Expr otherwise) {
  return compute(ScalarOp::Select, condition, otherwise.like(then), otherwise);
}

// The coefficients go from the lowest power up.
inline Expr polynomial(Expr x, std::span<const double> coefficients) {
  Expr sum = x.like(coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = multiply_add(sum, x, coefficients[i]);
  return sum;
}

// The same in powers of `square`, which is x * x: a chain half as long, that rounds a little more.
inline Expr polynomial(Expr x, Expr square, std::span<const double> coefficients) {
  if (coefficients.size() <= 2) return polynomial(x, coefficients);
  const Expr high = polynomial(x, square, coefficients.subspan(2));
  return multiply_add(high, square, polynomial(x, coefficients.first(2)));
}

// Gives `usual`, unless some lane is `rare`: then what `general` gives, on a branch. The two must
// agree in the other lanes, so that a result has the same bits beside any neighbours.
template <size_t N>
std::array<Expr, N> branch_if_any(Expr rare, std::array<Expr, N> usual,
                                  std::invocable auto general) {
  loops::Builder& builder = rare.builder();
  std::array<loops::Variable, N> results{};
  for (size_t i = 0; i < N; ++i) results[i] = builder.variable(usual[i].value());
  builder.branch(builder.any_lane(rare.value()), [&] {
    const std::array<Expr, N> values = general();
    for (size_t i = 0; i < N; ++i) builder.write(results[i], values[i].value());
  });
  for (size_t i = 0; i < N; ++i) usual[i] = rare.with(builder.read(results[i]));
  return usual;
}

Expr branch_if_any(Expr rare, Expr usual, std::invocable auto general) {
  return branch_if_any(rare, std::array{usual}, [&] { return std::array{general()}; })[0];
}

// The same for a vector. A scalar is often the same all through a loop, which a branch would keep
// it from leaving.
template <typename Values>
Values unless_rare(Expr rare, Values usual, std::invocable auto general) {
  return rare.type().lanes == 1 ? general() : branch_if_any(rare, usual, general);
}

}  // namespace tenon::lower::math
