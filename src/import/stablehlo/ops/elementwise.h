// Makes the table row of an elementwise op from its real and its complex function.
#pragma once

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

using RealUnary = Expr (*)(Expr);
using RealBinary = Expr (*)(Expr, Expr);
using ComplexUnary = Complex (*)(Complex);
using ComplexBinary = Complex (*)(Complex, Complex);

// `classes` are the real types that the op takes.
Arrays map_elements(Op& op, unsigned classes, RealUnary real, ComplexUnary complex);
Arrays map_elements(Op& op, unsigned classes, RealBinary real, ComplexBinary complex);

template <unsigned kClasses, RealUnary kReal, ComplexUnary kOfComplex = nullptr>
constexpr OpDefinition unary(std::string_view name) {
  return {name, [](Op& op) { return map_elements(op, kClasses, kReal, kOfComplex); }, 1,
          kDequantizes | kSameStorage};
}

template <unsigned kClasses, RealBinary kReal, ComplexBinary kOfComplex = nullptr>
constexpr OpDefinition binary(std::string_view name, unsigned traits = 0) {
  return {name, [](Op& op) { return map_elements(op, kClasses, kReal, kOfComplex); }, 2,
          traits | kDequantizes | kSameStorage};
}

// A narrow float computes in f32, and rounds once.
template <RealUnary kFunction>
Expr widened(Expr x) {
  return kFunction(widen(x)).to(x.element());
}

// One scalar op.
template <ScalarOp kOp, typename... Operands>
Expr just(Operands... operands) {
  return Expr::apply(kOp, {operands...});
}

}  // namespace tenon::stablehlo
