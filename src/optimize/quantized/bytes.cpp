#include "optimize/quantized/bytes.h"

#include <algorithm>
#include <cmath>

#include "graph/indexing.h"
#include "optimize/simplify/simplify_rules.h"

namespace tenon::optimize {
namespace {

using namespace graph;
using enum ScalarOp;

// From a product's operand to its bias, an activation and the next scale.
constexpr int kLongestFiniteChain = 12;
// Lower than this, a number gives the lowest byte with any zero point.
constexpr double kBelowAnyByte = -512;

// The x of `floor < x ? x : floor`.
std::optional<Value> match_nan_guard(const Rewriter& r, Value value) {
  const Op* select = r.definition(value);
  const Op* test = select && select->is(Select) ? r.definition(select->operands[0]) : nullptr;
  if (!test || !test->is(Less) || test->operands[1] != select->operands[1]) return std::nullopt;
  const std::optional<Scalar> floor = r.splat_constant(test->operands[0]);
  const bool guards =
      floor && floor->to_double() < kBelowAnyByte && r.splat_constant(select->operands[2]) == floor;
  return guards ? std::optional(select->operands[1]) : std::nullopt;
}

bool is_finite_within(const Rewriter& r, Value value, int budget) {
  if (const std::optional<Scalar> number = r.splat_constant(value))
    return std::isfinite(number->to_double());
  if (!r.element(value).is_float() || r.binding(value).is_fixed()) return true;
  const Op* op = r.definition(value);
  if (!op || budget == 0) return false;
  if (op->is(Convert)) return r.element(op->operands[0]).is_integer();
  if (const auto quotient = match_with_number(r, value, Divide))
    return quotient->number != 0 && is_finite_within(r, quotient->x, budget - 1);
  const bool keeps_finite = op->is<View, Pad, Dot>() || op->is(Add) || op->is(Subtract) ||
                            op->is(Multiply) || op->is(Minimum) || op->is(Maximum) ||
                            (op->is<Reduce>() && sole_operation(op->regions[0]) == Add);
  return keeps_finite && std::ranges::all_of(op->operands, [&](Value operand) {
           return is_finite_within(r, operand, budget - 1);
         });
}

}  // namespace

bool is_quantized(const Function& function) {
  const auto element = [&](Value value) { return function.type(value).element; };
  bool found = false;
  for_each_op(function.body, [&](const Op& op) {
    found |= op.is(Convert) && is_byte(element(op.results[0])) && element(op.operands[0]) == kF32;
    found |= op.is<Dot>() && is_byte(element(op.operands[0])) && element(op.results[0]) == kI32;
  });
  return found;
}

bool is_broadcast(const Function& function, const Op& op) {
  const auto* view = op.as<View>();
  return view && std::ranges::any_of(long_axes(function.type(op.results[0]).shape),
                                     [&](int a) { return !depends_on_any(view->source, {a}); });
}

bool finds_range(const Function& function, const Op& dot) {
  const DotGeometry axes(function, dot);
  return function.type(dot.results[0]).element == kI32 && axes.batch.empty() &&
         axes.depth.size() == 1;
}

void rewrite_quantized(Module& module, const Rule& rule) {
  Facts facts = module.facts();
  for (Function& function : module.functions) {
    if (!is_quantized(function)) continue;
    rewrite(function, [&facts, rule](Rewriter& r, Op& op) {
      const Replacement simpler = simplify_op(r, op, facts);
      return simpler ? simpler : rule(r, op);
    });
  }
}

std::optional<WithNumber> match_with_number(const Rewriter& r, Value value, ScalarOp op) {
  const Op* made = r.definition(value);
  if (!made || !made->is(op)) return std::nullopt;
  for (size_t side = 0; side < (is_commutative(op) ? 2 : 1); ++side) {
    const std::optional<Scalar> number = r.splat_constant(made->operands[1 - side]);
    if (number && std::isfinite(number->to_double()))
      return WithNumber{made->operands[side], number->to_double()};
  }
  return std::nullopt;
}

Ramp match_ramp(const Rewriter& r, Value value) {
  Ramp ramp = {value, 1, 0, -HUGE_VAL, HUGE_VAL, 0};
  while (const Op* op = r.definition_as<Elementwise>(ramp.x)) {
    const ScalarOp kind = op->as<Elementwise>()->op;
    const auto step = op->operands.size() == 2 ? match_with_number(r, ramp.x, kind) : std::nullopt;
    if (!step) break;
    const double scaled = step->number * ramp.scale;
    if (kind == Add || kind == Subtract) {
      ramp.shift += kind == Add ? scaled : -scaled;
    } else if ((kind == Multiply || kind == Divide) && step->number > 0) {
      ramp.scale = kind == Multiply ? scaled : ramp.scale / step->number;
      ++ramp.scalings;
    } else if (kind == Minimum || kind == Maximum) {
      const double bound = std::clamp(scaled + ramp.shift, ramp.low, ramp.high);
      (kind == Maximum ? ramp.low : ramp.high) = bound;
    } else {
      break;
    }
    ramp.x = step->x;
  }
  return ramp;
}

std::optional<Rounding> match_rounding(const Rewriter& r, const Op& op) {
  if (!op.is(Convert) || !is_byte(r.element(op.results[0])) || r.element(op.operands[0]) != kF32 ||
      r.binding(op.operands[0]).is_fixed())
    return std::nullopt;
  const auto [rounded, zero] =
      match_with_number(r, op.operands[0], Add).value_or(WithNumber{op.operands[0], 0});
  const Op* round = r.definition(rounded);
  if (!round || !round->is(RoundEven) || zero != std::round(zero) || std::abs(zero) > UINT8_MAX)
    return std::nullopt;
  const std::optional<Value> guarded = match_nan_guard(r, round->operands[0]);
  return Rounding{guarded.value_or(round->operands[0]), rounded, zero, guarded.has_value()};
}

bool is_finite(const Rewriter& r, Value value) {
  return is_finite_within(r, value, kLongestFiniteChain);
}

Value sums_along_depth(Builder& b, const Op& op, size_t side) {
  const Dot& dot = *op.as<Dot>();
  const Axes& batch = side == 0 ? dot.lhs_batch : dot.rhs_batch;
  Axes depth = side == 0 ? dot.lhs_contracting : dot.rhs_contracting;
  std::ranges::sort(depth);
  int free =
      static_cast<int>(side == 0 ? batch.size() : b.shape(op.operands[0]).size() - depth.size());
  Axes places;
  for (const int a : other_axes(b.shape(op.operands[side]).size(), depth)) {
    const auto place = std::ranges::find(batch, a);
    places.push_back(place == batch.end() ? free++ : static_cast<int>(place - batch.begin()));
  }
  const Value sums = b.reduce(Add, b.convert(op.operands[side], kI32), b.splat({kI32}), depth);
  return b.broadcast(sums, b.shape(op.results[0]), places);
}

std::optional<size_t> count_moved_operands(const Op& op) {
  if (op.is<View, Gather>()) return 1;
  const auto combiner = op.is<Reduce>() ? sole_operation(op.regions[0]) : std::nullopt;
  if (op.is<Pad, Concatenate>() || combiner == Minimum || combiner == Maximum)
    return op.operands.size();
  return std::nullopt;
}

Value move_changed(Rewriter& r, const Op& op, const std::function<Value(Value)>& change) {
  Values operands = op.operands;
  for (Value& operand : std::span(operands).first(count_moved_operands(op).value()))
    operand = change(operand);
  if (const auto* reduce = op.as<Reduce>())
    return r.reduce(sole_operation(op.regions[0]).value(), operands[0], operands[1], reduce->axes);
  return r.append_one(op.kind, operands, {r.element(operands[0]), r.shape(op.results[0])});
}

}  // namespace tenon::optimize
