// The handle of a tensor, and the elementwise ops on it.
//
// The other headers here build on it, a family of formulas each. A formula knows no file format and
// checks nothing: its importer has checked ranks, axes and sizes, and words the errors.
#pragma once

#include <concepts>
#include <initializer_list>
#include <span>
#include <variant>
#include <vector>

#include "graph/builder.h"

namespace tenon::importing {

using graph::Builder;
using graph::Value;
using graph::Values;

// A graph value, or a literal that takes the type of the values that it meets.
class Expr {
 public:
  Expr(Builder& builder, Value value) : builder_(&builder), content_(value) {}
  Expr(double literal) : content_(literal) {}
  Expr(std::integral auto literal) : content_(static_cast<int64_t>(literal)) {}

  Builder& builder() const { return *builder_; }
  Value value() const { return std::get<Value>(content_); }
  ElementType element() const { return builder_->element(value()); }
  Shape shape() const { return builder_->shape(value()); }
  int rank() const { return static_cast<int>(shape().size()); }
  Dim size(int along) const { return shape().at(along); }
  Expr with(Value other) const { return {*builder_, other}; }

  Expr to(ElementType type) const { return {*builder_, builder_->convert(value(), type)}; }
  Expr bitcast(ElementType type) const { return {*builder_, builder_->bitcast(value(), type)}; }
  Expr bits() const { return bitcast(unsigned_integer(element().bits)); }

  // A literal as a scalar of this one's type.
  Expr like(Expr literal) const;

  // At least one operand, other than Select's condition, is not a literal.
  static Expr apply(ScalarOp op, std::initializer_list<Expr> operands);

  friend Expr operator+(Expr a, Expr b) { return apply(ScalarOp::Add, {a, b}); }
  friend Expr operator-(Expr a, Expr b) { return apply(ScalarOp::Subtract, {a, b}); }
  friend Expr operator*(Expr a, Expr b) { return apply(ScalarOp::Multiply, {a, b}); }
  friend Expr operator/(Expr a, Expr b) { return apply(ScalarOp::Divide, {a, b}); }
  friend Expr operator%(Expr a, Expr b) { return apply(ScalarOp::Remainder, {a, b}); }
  friend Expr operator-(Expr a) { return apply(ScalarOp::Negate, {a}); }
  friend Expr operator&(Expr a, Expr b) { return apply(ScalarOp::And, {a, b}); }
  friend Expr operator|(Expr a, Expr b) { return apply(ScalarOp::Or, {a, b}); }
  friend Expr operator^(Expr a, Expr b) { return apply(ScalarOp::Xor, {a, b}); }
  friend Expr operator~(Expr a) { return apply(ScalarOp::Not, {a}); }
  friend Expr operator<<(Expr a, Expr b) { return apply(ScalarOp::ShiftLeft, {a, b}); }
  friend Expr operator>>(Expr a, Expr b);  // extends the sign of a signed type
  friend Expr operator==(Expr a, Expr b) { return apply(ScalarOp::Equal, {a, b}); }
  friend Expr operator!=(Expr a, Expr b) { return apply(ScalarOp::NotEqual, {a, b}); }
  friend Expr operator<(Expr a, Expr b) { return apply(ScalarOp::Less, {a, b}); }
  friend Expr operator<=(Expr a, Expr b) { return apply(ScalarOp::LessEqual, {a, b}); }
  friend Expr operator>(Expr a, Expr b) { return b < a; }
  friend Expr operator>=(Expr a, Expr b) { return b <= a; }

 private:
  Builder* builder_ = nullptr;
  std::variant<Value, double, int64_t> content_;
};
using Exprs = std::vector<Expr>;

Values values_of(const Exprs& tensors);
Exprs exprs_of(Builder& builder, const Values& values);
std::vector<graph::Type> types_of(const Exprs& tensors);

// A narrow float as f32, and anything else as it is.
inline Expr widen(Expr x) { return x.to(accumulator_type(x.element())); }

inline Expr select(Expr condition, Expr a, Expr b) {
  return Expr::apply(ScalarOp::Select, {condition, a, b});
}
inline Expr minimum(Expr a, Expr b) { return Expr::apply(ScalarOp::Minimum, {a, b}); }
inline Expr maximum(Expr a, Expr b) { return Expr::apply(ScalarOp::Maximum, {a, b}); }
inline Expr copy_sign(Expr a, Expr b) { return Expr::apply(ScalarOp::CopySign, {a, b}); }
inline Expr atan2(Expr y, Expr x) { return Expr::apply(ScalarOp::Atan2, {y, x}); }
inline Expr pow(Expr x, Expr y) { return Expr::apply(ScalarOp::Power, {x, y}); }
inline Expr abs(Expr x) { return Expr::apply(ScalarOp::Abs, {x}); }
inline Expr floor(Expr x) { return Expr::apply(ScalarOp::Floor, {x}); }
inline Expr round_even(Expr x) { return Expr::apply(ScalarOp::RoundEven, {x}); }
inline Expr sqrt(Expr x) { return Expr::apply(ScalarOp::Sqrt, {x}); }
inline Expr exp(Expr x) { return Expr::apply(ScalarOp::Exp, {x}); }
inline Expr expm1(Expr x) { return Expr::apply(ScalarOp::Expm1, {x}); }
inline Expr log(Expr x) { return Expr::apply(ScalarOp::Log, {x}); }
inline Expr log1p(Expr x) { return Expr::apply(ScalarOp::Log1p, {x}); }
inline Expr sin(Expr x) { return Expr::apply(ScalarOp::Sin, {x}); }
inline Expr cos(Expr x) { return Expr::apply(ScalarOp::Cos, {x}); }
inline Expr tan(Expr x) { return Expr::apply(ScalarOp::Tan, {x}); }
inline Expr tanh(Expr x) { return Expr::apply(ScalarOp::Tanh, {x}); }
inline Expr logistic(Expr x) { return Expr::apply(ScalarOp::Logistic, {x}); }
inline Expr rsqrt(Expr x) { return Expr::apply(ScalarOp::Rsqrt, {x}); }
inline Expr ceil(Expr x) { return Expr::apply(ScalarOp::Ceil, {x}); }
inline Expr erf(Expr x) { return Expr::apply(ScalarOp::Erf, {x}); }

Expr is_nan(Expr x);
Expr is_infinite(Expr x);
Expr is_finite(Expr x);

// The coefficients go from the highest power down.
Expr polynomial(Expr x, std::span<const double> coefficients);

}  // namespace tenon::importing
