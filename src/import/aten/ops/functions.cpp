// The functions of a mathematical library: elementary, special, and those that round.
#include <array>
#include <cmath>
#include <numbers>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"
#include "import/common/base_two.h"
#include "import/common/special_functions.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

template <Expr (*kFunction)(Expr)>
Exprs real_function_op(Node& node) {
  node.require(node.element().is_float(), "gives {}; expected floats", to_string(node.element()));
  return {kFunction(node.operand("self"))};
}

template <Expr (*kReal)(Expr), Complex (*kComplex)(Complex)>
Exprs function_op(Node& node) {
  if (node.is_complex("self")) return kComplex(node.complex_operand("self")).parts();
  return real_function_op<kReal>(node);
}

Exprs reciprocal_op(Node& node) {
  return real_or_complex(node, [](auto x) { return literal_like(x, 1) / x; }, "self");
}

template <int kBase>
Exprs logarithm_op(Node& node) {
  Exprs parts = function_op<log, log>(node);
  for (Expr& x : parts) x = x / std::log(kBase);
  return parts;
}

Exprs log2_op(Node& node) {
  return node.is_complex("self") ? logarithm_op<2>(node) : real_function_op<log2>(node);
}

template <Expr (*kRound)(Expr)>
Exprs rounding_op(Node& node) {
  const Expr x = node.operand("self");
  return {x.element().is_float() ? kRound(x) : x};
}

Exprs round_decimals_op(Node& node) {
  const Expr x = node.operand("self");
  const double decimals = node.real("decimals"), scale = std::pow(10, std::abs(decimals));
  if (!x.element().is_float() && decimals == 0) return {x};
  return {decimals < 0 ? round_even(x / scale) * scale : round_even(x * scale) / scale};
}

Expr fraction_of(Expr x) { return x - trunc(x); }

// Of a NaN, it is 0.
Exprs sign_op(Node& node) {
  if (node.is_complex("self")) return sign(node.complex_operand("self")).parts();
  const Expr x = node.operand("self");
  if (x.element().is_bool()) return {x};
  return {(x > 0).to(x.element()) - (x < 0).to(x.element())};
}

Exprs nan_to_num_op(Node& node) {
  const Expr x = node.converted("self");
  if (!x.element().is_float()) return {x};
  const Scalar infinity = Scalar::highest(x.element());
  const double largest = Scalar::from_bits(x.element(), infinity.bits - 1).to_double();
  const auto given = [&](Node::Name name, double otherwise) {
    return node.scalar(name, x.element(), otherwise);
  };
  const Expr finite = select(x > 0, given("posinf", largest), given("neginf", -largest));
  return {select(is_nan(x), given("nan", 0), select(is_infinite(x), finite, x))};
}

Exprs logit_op(Node& node) {
  Expr x = node.operand("self");
  if (node.has("eps")) {
    const Expr low = node.operand("eps");
    x = select(low < 0, x, select(x < low, low, select(x > 1 - low, 1 - low, x)));
  }
  return {log(x / (1 - x))};
}

template <Expr (*kLogarithm)(Expr)>
Exprs x_log_y_op(Node& node) {
  const Expr x = node.operand("self"), y = node.operand("other");
  return {select((x == 0) & ~is_nan(y), 0, x * kLogarithm(y))};
}

// Its gradient is found from its result, and magnifies the few ulps by which f32's formula errs.
Expr precise_erf_inv(Expr x) { return erf_inv(x.to(kF64)); }

// Where the two sides of a pole disagree, the formulas give NaN. Eager takes a side.
Expr is_gamma_pole(Expr x) { return (x <= 0) & (x == floor(x)); }

Expr sided_digamma(Expr x) { return select(x == 0, copy_sign(HUGE_VAL, -x), digamma(x)); }

// Eager reflects in the type of x, in which no multiple of pi is a zero of the sine.
Expr reflected_trigamma(Expr x) {
  const Expr reflects = x < 0.5, wave = sin(x * std::numbers::pi);
  const Expr right = zeta(x.like(2), select(reflects, 1 - x, x));
  return select(reflects, std::numbers::pi * std::numbers::pi / (wave * wave) - right, right);
}

Exprs polygamma_op(Node& node) {
  const Expr x = node.operand("self");
  const int64_t order = node.integer("n");
  if (order < 2) return {order == 0 ? sided_digamma(x) : reflected_trigamma(x)};
  return {select(is_gamma_pole(x), order % 2 == 0 ? -HUGE_VAL : HUGE_VAL,
                 polygamma(node.operand("n"), x))};
}

Exprs zeta_op(Node& node) {
  const Expr s = node.operand("self"), q = node.operand("other");
  return {select(is_gamma_pole(q) & ~(s < 1), HUGE_VAL, zeta(s, q))};
}

constexpr auto kFunctionOps = std::to_array<OpDefinition>({
    {"reciprocal", reciprocal_op, WithComplex},
    {"sqrt", function_op<sqrt, sqrt>, WithComplex},
    {"rsqrt", function_op<rsqrt, rsqrt>, WithComplex},
    {"exp", function_op<exp, exp>, WithComplex},
    {"exp2", function_op<exp2, exp2>, WithComplex},
    {"expm1", function_op<expm1, expm1>, WithComplex},
    {"log", function_op<log, log>, WithComplex},
    {"log1p", function_op<log1p, log1p>, WithComplex},
    {"log2", log2_op, WithComplex},
    {"log10", logarithm_op<10>, WithComplex},
    {"sigmoid", function_op<logistic, logistic>, WithComplex},
    {"logit", logit_op},
    {"xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other", x_log_y_op<log>},
    {"special_xlog1py special_xlog1py.self_scalar special_xlog1py.other_scalar", x_log_y_op<log1p>},
    {"sin", function_op<sin, sin>, WithComplex},
    {"cos", function_op<cos, cos>, WithComplex},
    {"tan", function_op<tan, tan>, WithComplex},
    {"asin", function_op<asin, asin>, WithComplex},
    {"acos", function_op<acos, acos>, WithComplex},
    {"atan", function_op<atan, atan>, WithComplex},
    {"sinh", function_op<sinh, sinh>, WithComplex},
    {"cosh", function_op<cosh, cosh>, WithComplex},
    {"tanh", function_op<tanh, tanh>, WithComplex},
    {"asinh", function_op<asinh, asinh>, WithComplex},
    {"acosh", function_op<acosh, acosh>, WithComplex},
    {"atanh", function_op<atanh, atanh>, WithComplex},
    {"erf", real_function_op<erf>},
    {"erfc", real_function_op<erfc>},
    {"erfinv", real_function_op<precise_erf_inv>},
    {"lgamma", real_function_op<lgamma>},
    {"digamma", real_function_op<sided_digamma>},
    {"polygamma", polygamma_op},
    {"special_zeta special_zeta.self_scalar special_zeta.other_scalar", zeta_op},
    {"special_i1e", real_function_op<bessel_i1e>},
    {"floor", rounding_op<floor>},
    {"ceil", rounding_op<ceil>},
    {"trunc", rounding_op<trunc>},
    {"round", rounding_op<round_even>},
    {"round.decimals", round_decimals_op},
    {"frac", real_function_op<fraction_of>},
    {"sign sgn", sign_op, WithComplex},
    {"nan_to_num", nan_to_num_op, ByParts},
});

}  // namespace

OpFamily function_ops() { return kFunctionOps; }

}  // namespace tenon::aten
