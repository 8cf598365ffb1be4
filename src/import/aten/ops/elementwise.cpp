// Arithmetic, and conversions between types.
#include <array>
#include <cmath>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

// As eager does on x86: a float that is NaN or out of range gives the lowest i32 or i64, and any
// other integer is the low bits of one of those.
Expr cast_as_eager(Expr x, ElementType element) {
  if (!x.element().is_float() || !element.is_integer() || element == kU64) return x.to(element);
  const ElementType through = element == kI64 || element.is_unsigned() ? kI64 : kI32;
  const Scalar lowest = Scalar::lowest(through);
  return select(abs(widen(x)) < -lowest.to_double(), x.to(through), lowest.to_int()).to(element);
}

Exprs cast_of(const Node& node, Node::Name name) {
  const ElementType element = node.result().element;
  const auto cast = [&](Expr x) {
    return node.broadcast(cast_as_eager(x, node.element()), node.shape());
  };
  if (element.is_complex()) return node.complex(name).map(cast).parts();
  if (element.is_bool()) return {cast(truth_of(node, name))};
  return {cast(node.is_complex(name) ? node.complex(name).re : node.tensor(name))};
}

Exprs to_copy_op(Node& node) { return cast_of(node, node.has("a") ? "a" : "self"); }
Exprs copy_op(Node& node) { return cast_of(node, "src"); }

Expr sum_of(Expr a, Expr b) { return Expr::apply(total_for(ScalarOp::Add, a.element()), {a, b}); }
Complex sum_of(Complex z, Complex w) { return z + w; }
Expr product_of(Expr a, Expr b) {
  return Expr::apply(total_for(ScalarOp::Multiply, a.element()), {a, b});
}
Complex product_of(Complex z, Complex w) { return z * w; }

// x, times an argument whose default is 1.
Expr scaled_by(const Node& node, Node::Name factor, Expr x) {
  return node.has(factor) ? product_of(node.operand(factor), x) : x;
}
Complex scaled_by(const Node& node, Node::Name factor, Complex z) {
  return node.has(factor) ? node.complex_operand(factor) * z : z;
}

Exprs add_op(Node& node) {
  const auto formula = [&](auto a, auto b) { return sum_of(a, scaled_by(node, "alpha", b)); };
  return real_or_complex(node, formula, "self", "other");
}

template <bool kIsReversed>
Exprs sub_op(Node& node) {
  const auto formula = [&](auto a, auto b) { return a - scaled_by(node, "alpha", b); };
  return real_or_complex(node, formula, kIsReversed ? "other" : "self",
                         kIsReversed ? "self" : "other");
}

Exprs mul_op(Node& node) {
  return real_or_complex(node, [](auto a, auto b) { return product_of(a, b); }, "self", "other");
}

Exprs addcmul_op(Node& node) {
  const auto formula = [&](auto x, auto a, auto b) { return x + scaled_by(node, "value", a) * b; };
  return real_or_complex(node, formula, "self", "tensor1", "tensor2");
}

// Dynamo spells an optimizer's lerp_ and addcmul_ with this.
Exprs fma_op(Node& node) {
  return real_or_complex(node, [](auto a, auto b, auto c) { return a * b + c; }, "a", "b", "c");
}

Exprs addcdiv_op(Node& node) {
  const auto formula = [&](auto x, auto a, auto b) { return x + scaled_by(node, "value", a) / b; };
  return real_or_complex(node, formula, "self", "tensor1", "tensor2");
}

Expr magnitude_of(Expr x) { return x.element().is_signed() || x.element().is_float() ? abs(x) : x; }
Expr magnitude_of(Complex z) { return modulus(z); }

Exprs abs_op(Node& node) {
  return real_or_complex(node, [](auto x) { return magnitude_of(x); }, "self");
}

// It starts from the nearer end, and so is exact at both.
Exprs lerp_op(Node& node) {
  const auto formula = [](auto start, auto end, auto weight) {
    const Expr is_early = magnitude_of(weight) < 0.5;
    return select(is_early, start, end) +
           select(is_early, weight, weight - literal_like(weight, 1)) * (end - start);
  };
  return real_or_complex(node, formula, "self", "end", "weight");
}

Expr checked_divisor(const Node& node) {
  const Expr divisor = node.operand("other");
  const syntax::Argument& given = node.argument("other");
  const bool is_safe = given.kind == syntax::Argument::Integer &&
                       Scalar::from_int(divisor.element(), given.integer).bits != 0;
  if (divisor.element().is_integer() && !is_safe) {
    const Expr each = node.scalar("other", divisor.element());
    const Expr is_empty = iota(node.builder, {}, element_count(node.shape())) == 0;
    node.require_in_call(
        is_empty | reduce(ScalarOp::Minimum, each != 0, axis_range(0, each.rank())),
        "divides by zero (ZeroDivisionError)");
  }
  return divisor;
}

Exprs floor_divide_op(Node& node) {
  return {floored_quotient(node.operand("self"), checked_divisor(node))};
}

Exprs div_op(Node& node) {
  const std::string_view mode = node.text("rounding_mode");
  if (mode.empty()) return real_or_complex(node, std::divides(), "self", "other");
  if (mode == "floor") return floor_divide_op(node);
  node.require(mode == "trunc", "has the rounding mode '{}'", mode);
  const Expr quotient = node.operand("self") / checked_divisor(node);
  return {quotient.element().is_float() ? trunc(widen(quotient.to(node.element()))) : quotient};
}

Exprs remainder_op(Node& node) {
  return {floored_remainder(node.operand("self"), checked_divisor(node))};
}

Exprs fmod_op(Node& node) { return {node.operand("self") % checked_divisor(node)}; }

// The powers that eager finds by multiplying, or as roots.
template <typename Number>
std::optional<Number> plain_power(Number x, double exponent, bool is_float) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (!is_float) return std::nullopt;
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5) return rsqrt(x);
  if (exponent == -1) return literal_like(x, 1) / x;
  if (exponent == -2) return literal_like(x, 1) / (x * x);
  return std::nullopt;
}

Exprs pow_op(Node& node) {
  using enum syntax::Argument::Kind;
  if (node.element().is_bool()) return {node.operand("self") | ~node.operand("exponent")};
  const auto kind = node.argument("exponent").kind;
  const double known = kind == Integer || kind == Real ? node.real("exponent") : NAN;
  const auto formula = [&](auto base, auto exponent) {
    const auto plain = plain_power(base, known, node.element().is_float());
    return plain ? *plain : power(base, exponent);
  };
  return real_or_complex(node, formula, "self", "exponent");
}

template <ScalarOp kOp>
Exprs scalar_binary_op(Node& node) {
  return {Expr::apply(kOp, {node.operand("self"), node.operand("other")})};
}

template <Expr (*kFormula)(Expr, Expr)>
Exprs binary_formula_op(Node& node) {
  return {kFormula(node.operand("self"), node.operand("other"))};
}

Exprs shift_right_op(Node& node) { return {node.operand("self") >> node.operand("other")}; }
Exprs bitwise_not_op(Node& node) { return {~node.operand("self")}; }
Exprs neg_op(Node& node) { return real_or_complex(node, std::negate(), "self"); }

// A NaN loses to any number.
template <ScalarOp kOp>
Expr extreme_number(Expr a, Expr b) {
  return select(is_nan(a), b, select(is_nan(b), a, Expr::apply(kOp, {a, b})));
}

Exprs next_after_op(Node& node) {
  node.require(node.element().is_float(), "gives {}; expected floats", to_string(node.element()));
  const auto narrow = [&](Node::Name name) {
    return node.broadcast(node.converted(name), node.shape());
  };
  return {next_after(narrow("self"), narrow("other"))};
}

Exprs clamp_op(Node& node) {
  Expr x = node.operand("self");
  if (node.has("min")) x = maximum(x, node.operand("min"));
  return {node.has("max") ? minimum(x, node.operand("max")) : x};
}

Exprs dropout_backward_op(Node& node) {
  return {node.operand("grad_output") * node.operand("mask") * node.operand("scale")};
}

constexpr auto kElementwiseOps = std::to_array<OpDefinition>({
    {"_to_copy prims::convert_element_type", to_copy_op, WithComplex},
    {"copy", copy_op, WithComplex},
    {"add.Tensor add.Scalar", add_op, WithComplex},
    {"sub.Tensor sub.Scalar", sub_op<false>, WithComplex},
    {"rsub.Tensor rsub.Scalar", sub_op<true>, WithComplex},
    {"mul.Tensor mul.Scalar", mul_op, WithComplex},
    {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode true_divide.Tensor", div_op,
     WithComplex},
    {"floor_divide floor_divide.Scalar", floor_divide_op},
    {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", remainder_op},
    {"fmod.Tensor fmod.Scalar", fmod_op},
    {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", pow_op, WithComplex},
    {"addcmul", addcmul_op, WithComplex},
    {"prims::fma", fma_op, WithComplex},
    {"addcdiv", addcdiv_op, WithComplex},
    {"lerp.Tensor lerp.Scalar", lerp_op, WithComplex},
    {"neg", neg_op, WithComplex},
    {"_neg_view", neg_op, WithComplex | Aliases},
    {"abs", abs_op, WithComplex},
    {"maximum", scalar_binary_op<ScalarOp::Maximum>},
    {"minimum", scalar_binary_op<ScalarOp::Minimum>},
    {"fmax", binary_formula_op<extreme_number<ScalarOp::Maximum>>},
    {"fmin", binary_formula_op<extreme_number<ScalarOp::Minimum>>},
    {"clamp clamp.Tensor clamp_min clamp_min.Tensor clamp_max clamp_max.Tensor", clamp_op},
    {"copysign.Tensor copysign.Scalar", scalar_binary_op<ScalarOp::CopySign>},
    {"nextafter", next_after_op},
    {"atan2", scalar_binary_op<ScalarOp::Atan2>},
    {"logaddexp", binary_formula_op<log_add_exp>},
    {"hypot", binary_formula_op<hypot>},
    {"bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor",
     scalar_binary_op<ScalarOp::And>},
    {"bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor",
     scalar_binary_op<ScalarOp::Or>},
    {"bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor",
     scalar_binary_op<ScalarOp::Xor>},
    {"bitwise_not", bitwise_not_op},
    {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar bitwise_left_shift.Scalar_Tensor "
     "__lshift__.Tensor __lshift__.Scalar",
     scalar_binary_op<ScalarOp::ShiftLeft>},
    {"bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
     "bitwise_right_shift.Scalar_Tensor __rshift__.Tensor __rshift__.Scalar",
     shift_right_op},
    {"native_dropout_backward", dropout_backward_op},
});

}  // namespace

OpFamily elementwise_ops() { return kElementwiseOps; }

}  // namespace tenon::aten
