#include "import/common/expr.h"

#include <cmath>

namespace tenon::importing {

Expr Expr::like(Expr literal) const {
  if (literal.builder_) return literal;
  const auto* real = std::get_if<double>(&literal.content_);
  const Scalar scalar = real ? Scalar::from_double(element(), *real)
                             : Scalar::from_int(element(), std::get<int64_t>(literal.content_));
  return {*builder_, builder_->splat(scalar)};
}

Expr Expr::apply(ScalarOp op, std::initializer_list<Expr> operands) {
  const Expr* typed = operands.end() - 1;
  while (!typed->builder_) --typed;
  Values values;
  for (const Expr& operand : operands) values.push_back(typed->like(operand).value());
  return {*typed->builder_, typed->builder_->compute(op, std::move(values))};
}

Values values_of(const Exprs& tensors) {
  Values values;
  for (const Expr& x : tensors) values.push_back(x.value());
  return values;
}

Exprs exprs_of(Builder& builder, const Values& values) {
  Exprs tensors;
  for (const Value value : values) tensors.emplace_back(builder, value);
  return tensors;
}

std::vector<graph::Type> types_of(const Exprs& tensors) {
  std::vector<graph::Type> types;
  for (const Expr& x : tensors) types.push_back({x.element(), x.shape()});
  return types;
}

Expr operator>>(Expr a, Expr b) {
  return Expr::apply(a.element().is_signed() ? ScalarOp::ShiftRightSign : ScalarOp::ShiftRightZero,
                     {a, b});
}

Expr is_nan(Expr x) { return Expr::apply(ScalarOp::NotEqual, {x, x}); }

// Some narrow types have no infinity to compare with.
Expr is_infinite(Expr x) { return abs(widen(x)) == HUGE_VAL; }
Expr is_finite(Expr x) { return abs(widen(x)) < HUGE_VAL; }

Expr polynomial(Expr x, std::span<const double> coefficients) {
  Expr sum = coefficients[0];
  for (const double coefficient : coefficients.subspan(1)) {
    sum = Expr::apply(ScalarOp::MultiplyAdd, {sum, x, coefficient});
  }
  return sum;
}

}  // namespace tenon::importing
