#include "lower/fold.h"

#include <algorithm>
#include <numeric>

#include "graph/analysis.h"
#include "graph/indexing.h"
#include "lower/math/expr.h"

namespace tenon::lower {
namespace {

using enum ScalarOp;

constexpr int64_t kBlockSteps = 512;

Scalar identity(ScalarOp op, ElementType type) {
  switch (op) {
    case Multiply: return Scalar::from_int(type, 1);
    case Minimum: return Scalar::highest(type);
    case Maximum: return Scalar::lowest(type);
    case And: return Scalar::from_int(type, -1);
    default: return Scalar::from_double(type, -0.0);
  }
}

// x86 takes several steps to find the greater of two floats, NaNs and zeros included, and a total
// would wait for them all. So it is kept as a key: an integer in the order of the floats.
bool is_kept_as_key(const Target& target, ScalarOp op, ElementType type) {
  return target.architecture == Target::X86 && (op == Minimum || op == Maximum) && type == kF32;
}

// The NaNs of one sign lie past the losing end of the keys. This wraps them round to the other.
int shift_of_keys(ScalarOp op) {
  constexpr int kNansOfOneSign = (1 << 23) - 1;
  return op == Maximum ? -kNansOfOneSign : kNansOfOneSign;
}

math::Expr reverse_negatives(math::Expr bits) { return bits ^ ((bits >> 31) & INT32_MAX); }

// Writes the active lanes alone.
void update(Kernel& k, loops::Variable variable, Value x) {
  const int lanes = k.function().type(variable).lanes;
  if (k.active_lanes() != lanes && lanes > 1) {
    const Value lane = k.append(loops::IndexValue{kLane}, {}, {kI32, lanes});
    const Value is_active = k.compute(Less, {lane, k.index_value(k.active_lanes(), kI32)});
    x = k.compute(Select, {is_active, x, k.read(variable)});
  }
  k.write(variable, x);
}

std::pair<Value, Value> halves(Kernel& k, Value x) {
  std::vector<int> low(k.type(x).lanes / 2);
  std::vector<int> high = low;
  std::iota(low.begin(), low.end(), 0);
  std::iota(high.begin(), high.end(), low.size());
  const Value first = k.shuffle({x}, low);
  return {first, k.shuffle({x}, high)};
}

std::optional<ScalarOp> commutative_operation(const graph::Op& op) {
  const std::optional<ScalarOp> sole = graph::sole_operation(op.regions[0]);
  return sole && is_commutative(*sole) ? sole : std::nullopt;
}

// Whether a Reduce, as argmax does, picks one element of a tensor together with its position.
bool picks_by_position(const Kernel& k, const graph::Op& reduce) {
  const graph::Block& combiner = reduce.regions[0];
  if (reduce.results.size() != 2) return false;
  const auto picks = [&](size_t i) {
    const graph::Op* op = k.definition(combiner.results[i]);
    const graph::Values candidates = {combiner.parameters[i], combiner.parameters[i + 2]};
    return op && (op->is(Select) || (i == 0 && (op->is(Minimum) || op->is(Maximum)))) &&
           std::is_permutation(candidates.begin(), candidates.end(), op->operands.end() - 2);
  };
  const graph::Op* positions = k.definition(reduce.operands[1]);
  const Axes& axes = reduce.as<graph::Reduce>()->axes;
  return picks(0) && picks(1) && axes.size() == 1 && positions && positions->is<graph::Iota>() &&
         positions->as<graph::Iota>()->value == axis(axes[0]) &&
         k.type_of(reduce.operands[1]).element.bits >= 32;
}

}  // namespace

Fold::Fold(Kernel& k, ScalarOp op, ElementType element, int lanes, const Dim& steps)
    : k_(k),
      op_(op),
      identity_(identity(op, accumulator_type(element))),
      has_keys_(is_kept_as_key(k.target, op, identity_.type)),
      partial_(k.variable(as_kept(k.constant(identity_, lanes)))) {
  if (op == Add && element.is_float() && !k.facts().proves_at_most(steps, 2 * kBlockSteps)) {
    blocks_ = {k.variable(k.constant(identity_, lanes)), k.variable(k.constant({kI32}))};
  }
}

Value Fold::as_kept(Value x) {
  const math::Expr number = math::Expr(k_, x).to(identity_.type);
  return (has_keys_ ? reverse_negatives(number.as(kI32)) + shift_of_keys(op_) : number).value();
}

Value Fold::as_number(Value kept) {
  if (!has_keys_) return kept;
  return reverse_negatives(math::Expr(k_, kept) - shift_of_keys(op_)).as(kF32).value();
}

void Fold::add(Value x) { advance_to(k_.compute(op_, {k_.read(partial_), as_kept(x)})); }

void Fold::add_product(Value a, Value b) {
  advance_to(k_.compute(MultiplyAdd, {as_kept(a), as_kept(b), k_.read(partial_)}));
}

void Fold::advance_to(Value partial) {
  update(k_, partial_, partial);
  if (!blocks_) return;
  const Value count = k_.compute(Add, {k_.read(blocks_->count), k_.index_value(1, kI32)});
  k_.write(blocks_->count, count);
  k_.branch(k_.compute(Equal, {count, k_.index_value(kBlockSteps, kI32)}), [&] {
    k_.write(blocks_->total, kept_per_lane());
    k_.write(partial_, k_.constant(identity_));
    k_.write(blocks_->count, k_.constant({kI32}));
  });
}

Value Fold::kept_per_lane() {
  const Value partial = k_.read(partial_);
  return blocks_ ? k_.compute(Add, {k_.read(blocks_->total), partial}) : partial;
}

Value Fold::per_lane() { return as_number(kept_per_lane()); }

Value Fold::across_lanes() {
  Value total = kept_per_lane();
  while (k_.type(total).lanes > 1) {
    const auto [low, high] = halves(k_, total);
    total = k_.compute(op_, {low, high});
  }
  return as_number(total);
}

Totals::Totals(Kernel& k, const graph::Op& op, int lanes, const Dim& steps) : k_(k), op_(op) {
  if (const std::optional<ScalarOp> operation = commutative_operation(op)) {
    fold_.emplace(k, *operation, k.type_of(op.results[0]).element, lanes, steps);
    return;
  }
  for (size_t i = op.results.size(); i < op.operands.size(); ++i) {
    variables_.push_back(k.variable(k.splat(k.element(op.operands[i], {}), lanes)));
  }
}

bool Totals::can_share_lanes(const Kernel& k, const graph::Op& reduce) {
  return commutative_operation(reduce) || picks_by_position(k, reduce);
}

void Totals::add(const Index& index) {
  const Values elements =
      k_.elements({op_.operands.begin(), op_.operands.begin() + std::ssize(op_.results)}, index);
  if (fold_) return fold_->add(elements[0]);
  const Values totals = k_.call(op_.regions[0], join(per_lane(), elements));
  for (size_t i = 0; i < totals.size(); ++i) update(k_, variables_[i], totals[i]);
}

Values Totals::with_initial_value(Value total) {
  const Value initial = k_.element(op_.operands[1], {});
  total =
      k_.compute(*commutative_operation(op_), {k_.convert(initial, k_.type(total).element), total});
  return {k_.convert(total, k_.type(initial).element)};
}

Values Totals::per_lane() {
  if (fold_) return with_initial_value(fold_->per_lane());
  Values totals;
  for (const loops::Variable variable : variables_) totals.push_back(k_.read(variable));
  return totals;
}

// Two picks are combined in the order of their positions, as a pass through the row would meet
// them.
Values Totals::across_lanes() {
  if (fold_) return with_initial_value(fold_->across_lanes());
  Values picks = per_lane();
  while (k_.type(picks[0]).lanes > 1) {
    const auto [a, b] = halves(k_, picks[0]);
    const auto [at_a, at_b] = halves(k_, picks[1]);
    const Value a_is_first = k_.compute(LessEqual, {at_a, at_b});
    const auto first = [&](Value x, Value y) { return k_.compute(Select, {a_is_first, x, y}); };
    picks =
        k_.call(op_.regions[0], {first(a, b), first(at_a, at_b), first(b, a), first(at_b, at_a)});
  }
  return picks;
}

}  // namespace tenon::lower
