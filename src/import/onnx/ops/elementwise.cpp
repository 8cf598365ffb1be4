// Ops that treat each element on its own.
#include <cmath>

#include "import/common/real_math.h"
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/activations.h"
#include "import/onnx/ops/casts.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum ScalarOp;
using enum OpDefinition::Elements;

template <ScalarOp kOp>
Exprs unary(Node& node) {
  return {Expr::apply(kOp, {node.input(0)})};
}

template <Expr (*kFunction)(Expr)>
Exprs formula(Node& node) {
  return {kFunction(node.input(0))};
}

// Gives x axes of size 1 at the end, so that its first lines up with that axis of a tensor.
Expr lined_up(const Node& node, Expr x, int64_t first, int rank) {
  const int after = rank - x.rank() - node.axis(first, rank);
  return reshape(x, join(x.shape(), Shape(std::max(after, 0), 1)));
}

// Before opset 7, an attribute could say where the second operand's axes start.
Exprs pair(const Node& node) {
  const Expr a = node.input(0), b = node.input(1);
  const bool has_axis = node.version < 7 && node.flag("broadcast") && node.has("axis");
  return node.broadcast({a, has_axis ? lined_up(node, b, node.integer("axis"), a.rank()) : b});
}

template <ScalarOp kOp, bool kIsSwapped = false>
Exprs binary(Node& node) {
  const Exprs x = pair(node);
  return {Expr::apply(kOp, {x[kIsSwapped], x[!kIsSwapped]})};
}

template <ScalarOp kOp>
Exprs fold(Node& node) {
  const Exprs all = node.broadcast(node.inputs());
  Expr total = all[0];
  for (const Expr& x : std::span(all).subspan(1)) total = Expr::apply(kOp, {total, x});
  return {total};
}

Exprs activation(Node& node) {
  const Activation& function = *find_activation(node.syntax.op);
  return {function.apply(node.input(0), node.real("alpha", function.alpha.value_or(0)),
                         node.real("beta", function.beta.value_or(0)))};
}

Exprs power_op(Node& node) {
  const Exprs x = pair(node);
  const ElementType base = x[0].element();
  node.require(!base.is_bool(), "cannot raise elements of type i1 to a power");
  // An f32 would not tell whether a large exponent of another type is odd.
  const std::optional<Tensor> known = node.translator.known_constant(node, node.input(1));
  const bool is_small = known && known->size() == 1 && std::abs(known->at(0).to_double()) < 0x1p24;
  const ElementType exponent = x[1].element();
  const bool needs_f64 = base.is_integer() ? exponent.is_float()
                                           : exponent != base && exponent.bits >= 32 && !is_small;
  const ElementType common = needs_f64 ? kF64 : base;
  return {power(x[0].to(common), x[1].to(common)).to(base)};
}

Exprs dividend_and_divisor(const Node& node) {
  const Expr divisor = node.input(1);
  if (!divisor.element().is_integer()) return pair(node);
  // A size that is known to be positive cancels, as in (batch * length) / batch.
  for (const Dim& size : node.translator.known_sizes(node, divisor).value_or(Dims())) {
    if (!size.is_constant() && node.facts().proves_nonnegative(size))
      require_in_branch(node, size - 1, "divides by zero");
  }
  require_all(node, divisor != 0, "divides by zero");
  return pair(node);
}

Exprs divide(Node& node) {
  const Exprs x = dividend_and_divisor(node);
  return {x[0] / x[1]};
}

Exprs modulo(Node& node) {
  const Exprs x = dividend_and_divisor(node);
  if (node.flag("fmod")) return {x[0] % x[1]};
  node.require(x[0].element().is_integer() || node.version >= 28,
               "takes floats, so it has to set fmod");
  const Expr floored = floored_remainder(x[0], x[1]);
  return {floored.element().is_float() ? copy_sign(floored, x[1]) : floored};
}

Exprs bit_shift(Node& node) {
  const Exprs x = pair(node);
  return {node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? x[0] << x[1] : x[0] >> x[1]};
}

// A bound that is left out is the type's last finite number, and one that is NaN does nothing.
Exprs clip(Node& node) {
  const Expr x = node.input(0);
  const auto bound = [&](size_t input, std::string_view name, ScalarOp op) -> Expr {
    const Expr none = identity_of(op, x);
    if (node.has(name)) return node.real(name, 0);
    if (!node.has(input)) return x.element().is_float() ? saturate(none, x.element()) : none;
    return select(is_nan(node.scalar(input)), none, node.scalar(input));
  };
  return {minimum(maximum(x, bound(1, "min", Maximum)), bound(2, "max", Minimum))};
}

Exprs where(Node& node) {
  const Exprs x = node.broadcast({node.input(0), node.input(1), node.input(2)});
  return {select(x[0], x[1], x[2])};
}

Exprs is_inf(Node& node) {
  const Expr x = widen(node.input(0));
  const auto is = [&](std::string_view flag, double infinity) {
    return x == (node.flag(flag, true) ? infinity : NAN);
  };
  return {is("detect_negative", -HUGE_VAL) | is("detect_positive", HUGE_VAL)};
}

Exprs prelu(Node& node) {
  const Expr x = node.input(0);
  const bool is_by_channel = node.version < 7 && node.input(1).rank() == 1 && x.rank() > 1;
  const Exprs both = node.broadcast(
      {x, is_by_channel ? lined_up(node, node.input(1), 1, x.rank()) : node.input(1)});
  return {select(both[0] < 0, both[0] * both[1], both[0])};
}

Exprs selu_op(Node& node) {
  return {selu(node.input(0), node.real("alpha", kSeluAlpha), node.real("gamma", kSeluGamma))};
}

Exprs shrink(Node& node) {
  const Expr x = node.input(0).to(kF64);
  const double bias = node.real("bias", 0);
  const double limit = node.real("lambd", 0.5);
  return {convert_as_c(select(x < -limit, x + bias, select(x > limit, x - bias, 0)),
                       node.input(0).element())};
}

Exprs gelu_op(Node& node) {
  Expr x = node.input_of_rank_at_least(0, node.has(1) ? 1 : 0);
  if (node.has(1)) x = x + node.vector_along(node.input(1), x.shape(), x.rank() - 1);
  const bool is_fast =
      node.syntax.op == "FastGelu" || node.choice("approximate", {"none", "tanh"}) == "tanh";
  return {is_fast ? approximate_gelu(x) : gelu(x)};
}

Exprs swiglu(Node& node) {
  const Expr gate = node.input(0);
  return {gate * logistic(gate * node.real("alpha", 1)) * node.input_of_shape(1, gate.shape())};
}

constexpr std::string_view kOldBroadcast = "axis broadcast";

constexpr OpDefinition kElementwiseOps[] = {
    {"Abs", unary<Abs>, 1, "", Computes},
    {"Acos", formula<acos>, 1, "", WidenedFloats},
    {"Acosh", formula<acosh>, 1, "", WidenedFloats},
    {"Add", binary<Add>, 2, kOldBroadcast, Computes},
    {"Affine", activation, 1, "alpha beta", WidenedFloats},
    {"And", binary<And>, 2, kOldBroadcast},
    {"Asin", formula<asin>, 1, "", WidenedFloats},
    {"Asinh", formula<asinh>, 1, "", WidenedFloats},
    {"Atan", formula<atan>, 1, "", WidenedFloats},
    {"Atanh", formula<atanh>, 1, "", WidenedFloats},
    {"BitShift", bit_shift, 2, "direction"},
    {"BitwiseAnd", binary<And>, 2},
    {"BitwiseNot", unary<Not>, 1},
    {"BitwiseOr", binary<Or>, 2},
    {"BitwiseXor", binary<Xor>, 2},
    {"Ceil", unary<Ceil>, 1, "", Computes},
    {"Celu", activation, 1, "alpha", WidenedFloats},
    {"Clip", clip, 3, "min max", Moves},
    {"Cos", unary<Cos>, 1, "", Computes},
    {"Cosh", formula<cosh>, 1, "", WidenedFloats},
    {"Div", divide, 2, kOldBroadcast, Computes},
    {"Elu", activation, 1, "alpha", WidenedFloats},
    {"Equal", binary<Equal>, 2, kOldBroadcast, Computes},
    {"Erf", unary<Erf>, 1, "", Computes},
    {"Exp", unary<Exp>, 1, "", Computes},
    {"Floor", unary<Floor>, 1, "", Computes},
    {"Gelu", gelu_op, 1, "approximate", WidenedFloats},
    {"Greater", binary<Less, true>, 2, kOldBroadcast, Computes},
    {"GreaterOrEqual", binary<LessEqual, true>, 2, "", Computes},
    {"HardSigmoid", activation, 1, "alpha beta", WidenedFloats},
    {"HardSwish", activation, 1, "", WidenedFloats},
    {"IsInf", is_inf, 1, "detect_negative detect_positive", Floats},
    {"IsNaN", formula<is_nan>, 1, "", Computes},
    {"LeakyRelu", activation, 1, "alpha", WidenedFloats},
    {"Less", binary<Less>, 2, kOldBroadcast, Computes},
    {"LessOrEqual", binary<LessEqual>, 2, "", Computes},
    {"Log", unary<Log>, 1, "", Computes},
    {"Max", fold<Maximum>, kAnyCount, "", Computes},
    {"Mean", [](Node& node) { return Exprs{fold<Add>(node)[0] / node.given.size()}; }, kAnyCount,
     "", WidenedFloats},
    {"Min", fold<Minimum>, kAnyCount, "", Computes},
    {"Mish", activation, 1, "", WidenedFloats},
    {"Mod", modulo, 2, "fmod", Computes},
    {"Mul", binary<Multiply>, 2, kOldBroadcast, Computes},
    {"Neg", unary<Negate>, 1, "", Computes},
    {"Not", unary<Not>, 1},
    {"Or", binary<Or>, 2, kOldBroadcast},
    {"PRelu", prelu, 2, "", Computes},
    {"ParametricSoftplus", activation, 1, "alpha beta", WidenedFloats},
    {"Pow", power_op, 2, kOldBroadcast, Widened},
    {"Reciprocal", [](Node& node) { return Exprs{1 / node.input(0)}; }, 1, "", Floats | Computes},
    {"Relu", activation, 1, "", Computes},
    {"Round", unary<RoundEven>, 1, "", Computes},
    {"ScaledTanh", activation, 1, "alpha beta", WidenedFloats},
    {"Selu", selu_op, 1, "alpha gamma", WidenedFloats},
    {"Shrink", shrink, 1, "bias lambd", Computes},
    {"Sigmoid", unary<Logistic>, 1, "", Computes},
    {"Sign",
     [](Node& node) {
       return Exprs{node.input(0).element().is_unsigned() ? minimum(node.input(0), 1)
                                                          : sign(node.input(0))};
     },
     1, "", Computes},
    {"Sin", unary<Sin>, 1, "", Computes},
    {"Sinh", formula<sinh>, 1, "", WidenedFloats},
    {"Softplus", activation, 1, "", WidenedFloats},
    {"Softsign", activation, 1, "", WidenedFloats},
    {"Sqrt", unary<Sqrt>, 1, "", Computes},
    {"Sub", binary<Subtract>, 2, kOldBroadcast, Computes},
    {"Sum", fold<Add>, kAnyCount, "", Computes},
    {"SwiGLU", swiglu, 2, "alpha", WidenedFloats},
    {"Swish", activation, 1, "alpha", WidenedFloats},
    {"Tan", unary<Tan>, 1, "", Computes},
    {"Tanh", unary<Tanh>, 1, "", Computes},
    {"ThresholdedRelu", activation, 1, "alpha", WidenedFloats},
    {"Where", where, 3, "", Computes},
    {"Xor", binary<Xor>, 2, kOldBroadcast},
    {"com.microsoft.BiasGelu", gelu_op, 2, "", WidenedFloats},
    {"com.microsoft.FastGelu", gelu_op, 2, "", WidenedFloats},
    {"com.microsoft.Gelu", gelu_op, 1, "", WidenedFloats},
    {"com.microsoft.QuickGelu", activation, 1, "alpha", WidenedFloats},
};

}  // namespace

OpFamily elementwise_ops() { return kElementwiseOps; }

}  // namespace tenon::onnx
