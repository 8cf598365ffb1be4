#include "optimize/quantized/move_bytes.h"

#include <algorithm>
#include <cmath>

#include "optimize/quantized/bytes.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// A pool is three ops. The rest is for the reshapes and concatenations around it.
constexpr int kMostMoves = 8;

// Whether each element is a dequantized byte or a fill, and so no NaN.
bool holds_moved_bytes(const Rewriter& r, Value value, int budget) {
  if (const std::optional<Scalar> fill = r.splat_constant(value))
    return !std::isnan(fill->to_double());
  const Op* op = r.definition(match_ramp(r, value).x);
  if (!op || budget == 0 || r.binding(value).source_time != BindingTime::Call) return false;
  if (op->is(ScalarOp::Convert)) return r.element(op->operands[0]).is_integer();
  const std::optional<size_t> moved = count_moved_operands(*op);
  return moved && std::ranges::all_of(std::span(op->operands).first(*moved), [&](Value operand) {
           return holds_moved_bytes(r, operand, budget - 1);
         });
}

// The op's formula of `from` and numbers, applied to `to`, which may have another shape.
Value apply_formula(Rewriter& r, const Op& op, Value from, Value to) {
  Values operands;
  for (const Value operand : op.operands) {
    const std::optional<Scalar> number = r.splat_constant(operand);
    operands.push_back(operand == from ? to
                       : number        ? r.splat(*number, r.shape(to))
                                       : apply_formula(r, *r.definition(operand), from, to));
  }
  return r.append_one(op.kind, operands, {r.element(op.results[0]), r.shape(to)});
}

Replacement quantize_before_move(Rewriter& r, const Op& op) {
  const std::optional<Rounding> rounding = match_rounding(r, op);
  if (!rounding) return std::nullopt;
  const Value real = match_ramp(r, rounding->steps).x;
  const Op* move = r.definition(real);
  if (!move || !count_moved_operands(*move) || !holds_moved_bytes(r, real, kMostMoves))
    return std::nullopt;
  return Values{move_changed(r, *move, [&](Value x) { return apply_formula(r, op, real, x); })};
}

}  // namespace

void move_bytes(Module& module) { rewrite_quantized(module, quantize_before_move); }

}  // namespace tenon::optimize
