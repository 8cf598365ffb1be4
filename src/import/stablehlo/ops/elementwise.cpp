#include "import/stablehlo/ops/elementwise.h"

#include "import/common/base_two.h"

namespace tenon::stablehlo {
namespace {

using enum ScalarOp;

constexpr unsigned kBits = kPredicate | kInteger;
constexpr unsigned kReal = kInteger | kFloat;

Expr add(Expr a, Expr b) { return a.element().is_bool() ? a | b : a + b; }
Expr multiply(Expr a, Expr b) { return a.element().is_bool() ? a & b : a * b; }

Arrays absolute_value(Op& op) {
  const Array& x = op.operands[0];
  op.require_element(x.element, kSigned | kInexact);
  if (!x.element.is(kComplex)) return op.result(abs(x.expr()));
  const Complex z(x.parts);
  return op.result(hypot(z.re, z.im));
}

Arrays finiteness(Op& op) {
  op.require_element(op.operands[0].element, kFloat);
  return op.result(is_finite(op.operands[0].expr()));
}

enum Direction : uint8_t { kEq, kNe, kGe, kGt, kLe, kLt };

Expr holds(Direction direction, Expr a, Expr b) {
  switch (direction) {
    case kEq: return a == b;
    case kNe: return a != b;
    case kGe: return a >= b;
    case kGt: return a > b;
    case kLe: return a <= b;
    default: return a < b;
  }
}

Arrays compare(Op& op) {
  enum Order : uint8_t { kOfType, kIeee, kTotal, kWithSign, kWithoutSign };
  constexpr unsigned kOrdered[] = {kUnquantized, kInexact, kInexact, kSigned,
                                   kUnsigned | kPredicate};
  const auto direction = static_cast<Direction>(
      op.attributes.choice("comparison_direction", {"EQ", "NE", "GE", "GT", "LE", "LT"}));
  const int order = op.attributes.choice(
      "compare_type", {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}, kOfType);
  const Arrays x = op.same_type(op.operands);
  op.require(x[0].element.is(kOrdered[order]) || op.syntax.operands[0]->type->quantization,
             "takes {}; its compare_type is for {} elements", x[0],
             describe_classes(kOrdered[order]));
  const auto key = [&](int operand, int part) {
    const Expr value = x[operand].parts[part];
    return order == kTotal ? total_order_key(value) : value;
  };
  const Expr a = key(0, 0);
  const Expr b = key(1, 0);
  if (!x[0].element.is(kComplex)) return op.result(holds(direction, a, b));
  return op.result(select(a == b, holds(direction, key(0, 1), key(1, 1)), holds(direction, a, b)));
}

Array scalar_or_shaped(const Op& op, const Array& x, const Shape& shape, std::string_view role) {
  return x.shape.empty() ? x.map(broadcast_to, shape) : op.conform(x, shape, role);
}

Arrays choose(Op& op) {
  op.require(op.operands[0].element.is(kPredicate), "takes {} as its condition; expected i1",
             op.operands[0]);
  const Arrays x = op.same_type(op.operands_from(1));
  const Expr condition = scalar_or_shaped(op, op.operands[0], x[0].shape, "its condition").expr();
  return {x[0].zip(x[1], [&](Expr a, Expr b) { return select(condition, a, b); })};
}

Arrays clamp(Op& op) {
  const Array& x = op.operands[1];
  const Array low = scalar_or_shaped(op, op.operands[0], x.shape, "its minimum");
  const Array high = scalar_or_shaped(op, op.operands[2], x.shape, "its maximum");
  op.require_same_element(low, x);
  op.require_same_element(x, high);
  if (!x.element.is(kComplex)) {
    return op.result(minimum(maximum(x.expr(), low.expr()), high.expr()));
  }
  const Complex raised = maximum(Complex(x.parts), Complex(low.parts));
  return {make_array(minimum(raised, Complex(high.parts)).parts())};
}

Arrays fused_multiply_add(Op& op) {
  const Arrays x = op.same_type(op.operands);
  op.require_element(x[0].element, kFloat);
  const Expr sum = just<MultiplyAdd>(widen(x[0].expr()), widen(x[1].expr()), widen(x[2].expr()));
  return op.result(sum.to(x[0].element.type));
}

// Each function has one implementation, so a request for accuracy only has to be well formed.
void check_accuracy(const Op& op) {
  if (!op.attributes.has("result_accuracy")) return;
  const Attributes accuracy = op.attributes.record("result_accuracy");
  const mlir::Attribute* mode = accuracy.find("mode");
  const bool has_tolerance = accuracy.real("atol", 0) != 0 || accuracy.real("rtol", 0) != 0 ||
                             accuracy.integer("ulps") != 0;
  op.require(!has_tolerance || !mode || mode->text == "TOLERANCE",
             "states a tolerance; expected none unless the accuracy mode is TOLERANCE");
}

constexpr OpDefinition kElementwiseOps[] = {
    binary<kPredicate | kReal, add, operator+ >("stablehlo.add", kPerAxis),
    binary<kReal, just<Subtract>, operator- >("stablehlo.subtract"),
    binary<kPredicate | kReal, multiply, operator*>("stablehlo.multiply"),
    binary<kReal, just<Divide>, operator/ >("stablehlo.divide"),
    binary<kReal, just<Remainder>>("stablehlo.remainder"),
    binary<kReal, power, power>("stablehlo.power"),
    binary<kPredicate | kReal, minimum, minimum>("stablehlo.minimum"),
    binary<kPredicate | kReal, maximum, maximum>("stablehlo.maximum"),
    binary<kFloat, atan2, atan2>("stablehlo.atan2"),
    binary<kBits, just<And>>("stablehlo.and"),
    binary<kBits, just<Or>>("stablehlo.or"),
    binary<kBits, just<Xor>>("stablehlo.xor"),
    binary<kInteger, just<ShiftLeft>>("stablehlo.shift_left"),
    binary<kInteger, just<ShiftRightSign>>("stablehlo.shift_right_arithmetic"),
    binary<kInteger, just<ShiftRightZero>>("stablehlo.shift_right_logical"),
    unary<kBits, just<Not>>("stablehlo.not"),
    unary<kInteger, just<CountOnes>>("stablehlo.popcnt"),
    unary<kInteger, just<LeadingZeros>>("stablehlo.count_leading_zeros"),
    unary<kReal, just<Negate>, operator- >("stablehlo.negate"),
    unary<kSigned | kFloat, sign, sign>("stablehlo.sign"),
    unary<kFloat, just<Floor>>("stablehlo.floor"),
    unary<kFloat, just<Ceil>>("stablehlo.ceil"),
    unary<kFloat, just<RoundAway>>("stablehlo.round_nearest_afz"),
    unary<kFloat, just<RoundEven>>("stablehlo.round_nearest_even"),
    unary<kFloat, just<Sqrt>, sqrt>("stablehlo.sqrt"),
    unary<kFloat, just<Rsqrt>, rsqrt>("stablehlo.rsqrt"),
    unary<kFloat, just<Cbrt>, cbrt>("stablehlo.cbrt"),
    unary<kFloat, just<Exp>, exp>("stablehlo.exponential"),
    unary<kFloat, just<Expm1>, expm1>("stablehlo.exponential_minus_one"),
    unary<kFloat, widened<exp2>, exp2>("stablehlo.exp2"),
    unary<kFloat, widened<log2>, log2>("stablehlo.log2"),
    unary<kFloat, just<Log>, log>("stablehlo.log"),
    unary<kFloat, just<Log1p>, log1p>("stablehlo.log_plus_one"),
    unary<kFloat, just<Logistic>, logistic>("stablehlo.logistic"),
    unary<kFloat, just<Sin>, sin>("stablehlo.sine"),
    unary<kFloat, just<Cos>, cos>("stablehlo.cosine"),
    unary<kFloat, just<Tan>, tan>("stablehlo.tan"),
    unary<kFloat, just<Tanh>, tanh>("stablehlo.tanh"),
    {"stablehlo.abs", absolute_value, 1, kDequantizes | kSameStorage},
    {"stablehlo.is_finite", finiteness, 1, kDequantizes},
    {"stablehlo.compare", compare, 2, kDequantizes},
    {"stablehlo.select", choose, 3, kDequantizes},
    {"stablehlo.fma", fused_multiply_add, 3, kDequantizes},
    {"stablehlo.clamp", clamp, 3, kDequantizes},
};

}  // namespace

OpFamily elementwise_ops() { return kElementwiseOps; }

Arrays map_elements(Op& op, unsigned classes, RealUnary real, ComplexUnary complex) {
  const Array& x = op.operands[0];
  op.require_element(x.element, complex ? classes | kComplex : classes);
  check_accuracy(op);
  if (complex && x.element.is(kComplex)) return {make_array(complex(Complex(x.parts)).parts())};
  return op.result(real(x.expr()));
}

Arrays map_elements(Op& op, unsigned classes, RealBinary real, ComplexBinary complex) {
  const Arrays x = op.same_type(op.operands);
  op.require_element(x[0].element, complex ? classes | kComplex : classes);
  if (complex && x[0].element.is(kComplex)) {
    return {make_array(complex(Complex(x[0].parts), Complex(x[1].parts)).parts())};
  }
  return op.result(real(x[0].expr(), x[1].expr()));
}

}  // namespace tenon::stablehlo
