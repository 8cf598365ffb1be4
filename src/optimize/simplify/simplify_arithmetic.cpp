// Rules for elementwise ops.

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/indexing.h"
#include "optimize/simplify/simplify_rules.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Whether `x op constant` is x, for every x.
bool is_right_identity(ScalarOp op, Scalar constant) {
  const ElementType type = constant.type;
  switch (op) {
    case ScalarOp::Add:
      return constant.to_double() == 0 && (!type.is_float() || std::signbit(constant.to_double()));
    case ScalarOp::Subtract:
    case ScalarOp::Or:
    case ScalarOp::Xor: return constant.to_double() == 0 && constant.bits == 0;
    case ScalarOp::Multiply:
    case ScalarOp::Divide: return constant.to_double() == 1;
    case ScalarOp::And: return constant == Scalar::from_int(type, -1);
    case ScalarOp::Maximum: return constant == Scalar::lowest(type);
    case ScalarOp::Minimum: return constant == Scalar::highest(type);
    default: return false;
  }
}

// Whether 1 / x is exact, and normal in f32.
bool has_exact_reciprocal(double x) {
  int exponent = 0;
  return std::abs(std::frexp(x, &exponent)) == 0.5 && std::abs(exponent) < 100;
}

std::optional<Value> simplify_binary(Rewriter& r, ScalarOp op, Value x, Value y) {
  if (const auto left = r.splat_constant(x);
      left && is_commutative(op) && is_right_identity(op, *left)) {
    return y;
  }
  const std::optional<Scalar> right = r.splat_constant(y);
  if (!right) return std::nullopt;
  if (is_right_identity(op, *right)) return x;
  if (right->type != kF32 && right->type != kF64) return std::nullopt;
  const double number = right->to_double();
  const auto times = [&](Value a, Value b) { return r.compute(ScalarOp::Multiply, {a, b}); };
  if (op == ScalarOp::Divide && has_exact_reciprocal(number)) {
    return times(x, r.splat(Scalar::from_double(right->type, 1 / number)));
  }
  // Both are within the error that the general power function is allowed.
  if (op == ScalarOp::Power && number == 2) return times(x, x);
  if (op == ScalarOp::Power && number == 3) return times(times(x, x), x);
  return std::nullopt;
}

std::optional<Value> simplify_select(Rewriter& r, Value condition, Value yes, Value no) {
  if (yes == no) return yes;
  if (const auto known = r.splat_constant(condition)) return known->bits != 0 ? yes : no;
  if (r.splat_constant(yes) == Scalar{kBool, 1} && r.splat_constant(no) == Scalar{kBool, 0}) {
    return condition;
  }
  return std::nullopt;
}

std::optional<Value> simplify_convert(Rewriter& r, Value x, const Type& result, Facts& facts) {
  if (r.element(x) == result.element) return x;
  const Op* iota = r.definition_as<Iota>(x);
  if (iota && result.element.is_integer() && never_wraps(r.type(x), *iota->as<Iota>(), facts)) {
    return r.append_one(iota->kind, {}, result);
  }
  return std::nullopt;
}

std::optional<Dim> exact_integer(Rewriter& r, Value x, Facts& facts) {
  if (!r.element(x).is_integer()) return std::nullopt;
  if (const std::optional<Scalar> constant = r.splat_constant(x)) {
    const bool is_small = std::abs(constant->to_double()) <= INT32_MAX;
    return is_small ? std::optional<Dim>(constant->to_int()) : std::nullopt;
  }
  const Op* iota = r.definition_as<Iota>(x);
  if (!iota || !never_wraps(r.type(x), *iota->as<Iota>(), facts)) return std::nullopt;
  return iota->as<Iota>()->value;
}

// Masks are often written with a test of positions that all of them pass.
std::optional<Value> decide_order(Rewriter& r, const Op& op, const Type& result, Facts& facts) {
  const std::optional<Dim> low = exact_integer(r, op.operands[0], facts),
                           high = exact_integer(r, op.operands[1], facts);
  if (!low || !high) return std::nullopt;
  const Facts::Scope scope(facts);
  facts.assume_axes_within(result.shape);
  const Dim margin = *high - *low - (op.is(ScalarOp::Less) ? 1 : 0);
  if (facts.proves_nonnegative(margin)) return r.splat({kBool, 1}, result.shape);
  if (facts.proves_at_most(margin, -1)) return r.splat({kBool, 0}, result.shape);
  return std::nullopt;
}

// JAX's random numbers count a tensor's elements in ui64, from a counter for each axis, and then
// take the two halves. For all but huge tensors, that is one counter and a zero.
std::optional<Value> simplify_counters(Rewriter& r, const Op& op, const Type& result,
                                       Facts& facts) {
  const bool shifts = op.is(ScalarOp::ShiftRightZero), adds = op.is(ScalarOp::Add);
  if (result.element != kU64 || !(shifts || adds || op.is(ScalarOp::Multiply))) return std::nullopt;
  const std::optional<Dim> a = exact_integer(r, op.operands[0], facts),
                           b = exact_integer(r, op.operands[1], facts);
  if (!a || !b || (a->is_constant() && b->is_constant())) return std::nullopt;
  const Facts::Scope scope(facts);
  facts.assume_axes_within(result.shape);
  const int64_t highest = facts.interval(*a).high;
  if (std::max(highest, facts.interval(*b).high) > INT32_MAX) return std::nullopt;
  if (shifts) {
    if (b->constant() < std::bit_width<uint64_t>(highest)) return std::nullopt;
    return r.splat({kU64}, result.shape);
  }
  if (!adds && !a->is_constant() && !b->is_constant()) return std::nullopt;
  return r.iota(kU64, result.shape, adds ? *a + *b : *a * *b);
}

// An op on splats is done once, on the scalars.
std::optional<Value> shrink_to_scalar(Rewriter& r, const Op& op, const Type& result) {
  if (result.rank() == 0) return std::nullopt;
  Values scalars;
  for (const Value operand : op.operands) {
    const std::optional<Value> scalar = r.splat_source(operand);
    if (!scalar) return std::nullopt;
    scalars.push_back(*scalar);
  }
  return r.broadcast(r.append_one(op.kind, std::move(scalars), {result.element}), result.shape);
}

// Likewise, an op on broadcasts is done before the broadcast. Exporters spread a mask of the keys
// over all queries, and only then turn it into a bias.
std::optional<Value> shrink_broadcasts(Rewriter& r, const Op& op, const Type& result,
                                       const Facts& facts) {
  // A weight is widened after its Views, by a rule that would undo this one.
  if (op.is(ScalarOp::Convert) && r.binding(op.operands[0]).weight) return std::nullopt;
  Index read;
  for (const Value operand : op.operands) {
    const Op* view = r.definition_as<View>(operand);
    if (!view) return std::nullopt;
    read = join(std::move(read), view->as<View>()->source);
  }
  // An axis that may be empty has to stay, unless what is read is there all the same.
  bool is_static = std::ranges::all_of(op.operands, [&](Value operand) {
    return element_count(r.shape(r.definition(operand)->operands[0])).constant().value_or(0) > 0;
  });
  for (const Dim& at : read) {
    for (const Symbol symbol : at.symbols())
      is_static &= symbol.kind == Symbol::Axis && result.shape[symbol.index].is_constant();
  }
  Shape shape = result.shape;
  for (int a = 0; a < result.rank(); ++a) {
    if (!depends_on_any(read, {a}) && (is_static || facts.proves_at_most(1, shape[a])))
      shape[a] = 1;
  }
  if (shape == result.shape) return std::nullopt;
  Values operands;
  for (const Value operand : op.operands)
    operands.push_back(r.view(operand, shape, own_index(shape)));
  return r.view(r.append_one(op.kind, std::move(operands), {result.element, shape}), result.shape,
                own_index(shape));
}

}  // namespace

Replacement simplify_arithmetic(Rewriter& r, const Op& op, Facts& facts) {
  if (!op.is<Elementwise>()) return std::nullopt;
  const Type result = r.type(op.results[0]);
  const Values& x = op.operands;
  std::optional<Value> simpler;
  if (op.is(ScalarOp::Select)) simpler = simplify_select(r, x[0], x[1], x[2]);
  if (op.is(ScalarOp::Convert)) simpler = simplify_convert(r, x[0], result, facts);
  if (x.size() == 2) simpler = simplify_binary(r, op.as<Elementwise>()->op, x[0], x[1]);
  if (op.is(ScalarOp::Less) || op.is(ScalarOp::LessEqual))
    simpler = decide_order(r, op, result, facts);
  if (!simpler) simpler = simplify_counters(r, op, result, facts);
  if (!simpler) simpler = shrink_to_scalar(r, op, result);
  if (!simpler) simpler = shrink_broadcasts(r, op, result, facts);
  return simpler ? Replacement(Values{*simpler}) : std::nullopt;
}

}  // namespace tenon::optimize
