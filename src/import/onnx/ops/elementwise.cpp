// Ops that treat each element on its own.
#include <cmath>

#include "import/common/real_math.h"
#include "import/onnx/ops/activations.h"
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

Exprs pair(const Node& node) { return node.broadcast({node.input(0), node.input(1)}); }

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
  const ElementType common = base.is_integer() && x[1].element().is_float() ? kF64 : base;
  return {power(x[0].to(common), x[1].to(common)).to(base)};
}

Exprs modulo(Node& node) {
  const Exprs x = pair(node);
  const Expr rest = x[0] % x[1];
  if (node.flag("fmod")) return {rest};
  const Expr floored = select((rest != 0) & ((rest < 0) ^ (x[1] < 0)), rest + x[1], rest);
  return {floored.element().is_float() ? copy_sign(floored, x[1]) : floored};
}

Exprs bit_shift(Node& node) {
  const Exprs x = pair(node);
  return {node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? x[0] << x[1] : x[0] >> x[1]};
}

Exprs clip(Node& node) {
  Expr x = node.input(0);
  if (node.has(1) || node.has("min"))
    x = maximum(x, node.has(1) ? node.scalar(1) : node.real("min", 0));
  if (node.has(2) || node.has("max"))
    x = minimum(x, node.has(2) ? node.scalar(2) : node.real("max", 0));
  return {x};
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
  return {select(x < 0, x * node.broadcast(node.input(1), x.shape()), x)};
}

Exprs selu(Node& node) {
  const Expr x = node.input(0);
  const double alpha = node.real("alpha", 1.6732632423543772);
  return {node.real("gamma", 1.0507009873554805) * select(x > 0, x, alpha * expm1(x))};
}

Exprs shrink(Node& node) {
  const Expr x = node.input(0).to(kF64);
  const double bias = node.real("bias", 0);
  const double limit = node.real("lambd", 0.5);
  return {select(x < -limit, x + bias, select(x > limit, x - bias, 0)).to(node.input(0).element())};
}

Exprs gelu_op(Node& node) {
  const Expr x = node.has(1) ? binary<Add>(node)[0] : node.input(0);
  const bool is_fast =
      node.syntax.op == "FastGelu" || node.choice("approximate", {"none", "tanh"}) == "tanh";
  return {is_fast ? approximate_gelu(x) : gelu(x)};
}

Exprs swiglu(Node& node) {
  const Expr gate = node.input(0);
  return {gate * logistic(gate * node.real("alpha", 1)) * node.input_of_shape(1, gate.shape())};
}

Exprs dropout(Node& node) {
  const auto is_nonzero = [&](size_t number) {
    static_cast<void>(node.scalar(number));
    return node.constant_reals(number)[0] != 0;
  };
  node.require(!node.has(2) || !is_nonzero(2) || (node.has(1) && !is_nonzero(1)),
               "drops elements at random, and Tenon does not train");
  return {node.input(0), filled(node.builder, node.input(0).shape(), 1, kBool)};
}

constexpr OpDefinition kOps[] = {
    {"Abs", unary<Abs>, 1},
    {"Acos", formula<acos>, 1, "", WidenedFloats},
    {"Acosh", formula<acosh>, 1, "", WidenedFloats},
    {"Add", binary<Add>, 2},
    {"And", binary<And>, 2},
    {"Asin", formula<asin>, 1, "", WidenedFloats},
    {"Asinh", formula<asinh>, 1, "", WidenedFloats},
    {"Atan", formula<atan>, 1, "", WidenedFloats},
    {"Atanh", formula<atanh>, 1, "", WidenedFloats},
    {"BitShift", bit_shift, 2, "direction"},
    {"BitwiseAnd", binary<And>, 2},
    {"BitwiseNot", unary<Not>, 1},
    {"BitwiseOr", binary<Or>, 2},
    {"BitwiseXor", binary<Xor>, 2},
    {"Ceil", unary<Ceil>, 1},
    {"Celu", activation, 1, "alpha", WidenedFloats},
    {"Clip", clip, 3, "min max"},
    {"Cos", unary<Cos>, 1},
    {"Cosh", formula<cosh>, 1, "", WidenedFloats},
    {"Div", binary<Divide>, 2},
    {"Dropout", dropout, 3, "ratio seed"},
    {"Elu", activation, 1, "alpha", WidenedFloats},
    {"Equal", binary<Equal>, 2},
    {"Erf", unary<Erf>, 1},
    {"Exp", unary<Exp>, 1},
    {"Floor", unary<Floor>, 1},
    {"Gelu", gelu_op, 1, "approximate", WidenedFloats},
    {"Greater", binary<Less, true>, 2},
    {"GreaterOrEqual", binary<LessEqual, true>, 2},
    {"HardSigmoid", activation, 1, "alpha beta", WidenedFloats},
    {"HardSwish", activation, 1, "", WidenedFloats},
    {"IsInf", is_inf, 1, "detect_negative detect_positive", Floats},
    {"IsNaN", formula<is_nan>, 1},
    {"LeakyRelu", activation, 1, "alpha", WidenedFloats},
    {"Less", binary<Less>, 2},
    {"LessOrEqual", binary<LessEqual>, 2},
    {"Log", unary<Log>, 1},
    {"Max", fold<Maximum>, kAnyCount},
    {"Mean", [](Node& node) { return Exprs{fold<Add>(node)[0] / node.given.size()}; }, kAnyCount,
     "", WidenedFloats},
    {"Min", fold<Minimum>, kAnyCount},
    {"Mish", activation, 1, "", WidenedFloats},
    {"Mod", modulo, 2, "fmod"},
    {"Mul", binary<Multiply>, 2},
    {"Neg", unary<Negate>, 1},
    {"Not", unary<Not>, 1},
    {"Or", binary<Or>, 2},
    {"PRelu", prelu, 2},
    {"Pow", power_op, 2, "", Widened},
    {"Reciprocal", [](Node& node) { return Exprs{1 / node.input(0)}; }, 1, "", Floats},
    {"Relu", activation, 1},
    {"Round", unary<RoundEven>, 1},
    {"Selu", selu, 1, "alpha gamma", WidenedFloats},
    {"Shrink", shrink, 1, "bias lambd"},
    {"Sigmoid", unary<Logistic>, 1},
    {"Sign",
     [](Node& node) {
       return Exprs{node.input(0).element().is_unsigned() ? minimum(node.input(0), 1)
                                                          : sign(node.input(0))};
     },
     1},
    {"Sin", unary<Sin>, 1},
    {"Sinh", formula<sinh>, 1, "", WidenedFloats},
    {"Softplus", activation, 1, "", WidenedFloats},
    {"Softsign", activation, 1, "", WidenedFloats},
    {"Sqrt", unary<Sqrt>, 1},
    {"Sub", binary<Subtract>, 2},
    {"Sum", fold<Add>, kAnyCount},
    {"SwiGLU", swiglu, 2, "alpha", WidenedFloats},
    {"Swish", activation, 1, "alpha", WidenedFloats},
    {"Tan", unary<Tan>, 1},
    {"Tanh", unary<Tanh>, 1},
    {"ThresholdedRelu", activation, 1, "alpha", WidenedFloats},
    {"Where", where, 3},
    {"Xor", binary<Xor>, 2},
    {"com.microsoft.BiasGelu", gelu_op, 2, "", WidenedFloats},
    {"com.microsoft.FastGelu", gelu_op, 2, "", WidenedFloats},
    {"com.microsoft.Gelu", gelu_op, 1, "", WidenedFloats},
    {"com.microsoft.QuickGelu", activation, 1, "alpha", WidenedFloats},
};

}  // namespace

OpFamily elementwise_ops() { return kOps; }

}  // namespace tenon::onnx
