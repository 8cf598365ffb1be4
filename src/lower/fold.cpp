#include "lower/fold.h"

#include <algorithm>
#include <numeric>

#include "graph/indexing.h"
#include "lower/math/expr.h"
#include "plan/splits.h"

namespace tenon::lower {
namespace {

using enum ScalarOp;

using plan::kBlockSteps;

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

Scalar identity_of(ScalarOp op, ElementType type) {
  switch (op) {
    case Multiply: return Scalar::from_int(type, 1);
    case Minimum: return Scalar::highest(type);
    case Maximum: return Scalar::lowest(type);
    case And: return Scalar::from_int(type, -1);
    default: return Scalar::from_double(type, -0.0);
  }
}

std::optional<std::vector<ScalarOp>> commutative_operations(const graph::Block& combiner) {
  const size_t count = combiner.results.size();
  std::vector<ScalarOp> operations;
  for (size_t i = 0; i < count; ++i) {
    const graph::Values pair = {combiner.parameters[i], combiner.parameters[count + i]};
    const auto op = std::ranges::find_if(combiner.ops, [&](const graph::Op& each) {
      return each.results[0] == combiner.results[i] && each.is<graph::Elementwise>() &&
             std::ranges::is_permutation(each.operands, pair);
    });
    if (op == combiner.ops.end() || !is_commutative(op->as<graph::Elementwise>()->op))
      return std::nullopt;
    operations.push_back(op->as<graph::Elementwise>()->op);
  }
  return operations;
}

bool has_mergeable_result(const Kernel& k, const graph::Op& op) {
  const ElementType element = k.type_of(op.results[0]).element;
  return op.results.size() == 1 && !op.regions.empty() && commutative_operations(op.regions[0]) &&
         element == accumulator_type(element);
}

Fold::Fold(Kernel& k, ScalarOp op, ElementType element, int lanes, const Dim& steps)
    : k_(k),
      op_(op),
      identity_(identity_of(op, accumulator_type(element))),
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

Totals::Totals(Kernel& k, const graph::Op& op, int lanes, const Dim& steps)
    : k_(k),
      op_(op),
      operations_(commutative_operations(op.regions[0]).value_or(std::vector<ScalarOp>{})) {
  const size_t count = op.results.size();
  for (size_t i = 0; i < count; ++i) {
    if (operations_.empty()) {
      variables_.push_back(k.variable(k.splat(k.element(op.operands[count + i], {}), lanes)));
    } else {
      folds_.emplace_back(k, operations_[i], k.type_of(op.results[i]).element, lanes, steps);
    }
  }
}

bool Totals::can_share_lanes(const Kernel& k, const graph::Op& reduce) {
  return commutative_operations(reduce.regions[0]) || picks_by_position(k, reduce);
}

ElementType Totals::partial_type(const Kernel& k, const graph::Op& op, size_t number) {
  const ElementType element = k.type_of(op.results[number]).element;
  return commutative_operations(op.regions[0]) ? accumulator_type(element) : element;
}

void Totals::add(const Index& index) {
  const graph::Values tensors(op_.operands.begin(), op_.operands.begin() + std::ssize(op_.results));
  if (folds_.empty()) return merge(k_.elements(tensors, index));
  for (size_t i = 0; i < folds_.size(); ++i) {
    const graph::Op* maker = k_.definition(tensors[i]);
    const ElementType element = k_.type_of(tensors[i]).element;
    if (operations_[i] == Add && maker && maker->is(Multiply) &&
        (element == kF32 || element == kF64)) {
      const Values factors = k_.elements(maker->operands, index);
      folds_[i].add_product(factors[0], factors[1]);
    } else {
      folds_[i].add(k_.element(tensors[i], index));
    }
  }
}

void Totals::merge(const Values& partials) {
  for (size_t i = 0; i < folds_.size(); ++i) folds_[i].add(partials[i]);
  if (!folds_.empty()) return;
  const Values totals = k_.call(op_.regions[0], join(per_lane(), partials));
  for (size_t i = 0; i < totals.size(); ++i) update(k_, variables_[i], totals[i]);
}

// Variables started from the initial values, and folds did not.
Values Totals::finish(Values partials) {
  for (size_t i = 0; i < folds_.size(); ++i) {
    const Value initial = k_.element(op_.operands[folds_.size() + i], {});
    const Value widened = k_.convert(initial, k_.type(partials[i]).element);
    partials[i] =
        k_.convert(k_.compute(operations_[i], {widened, partials[i]}), k_.type(initial).element);
  }
  return partials;
}

Values Totals::per_lane() {
  Values totals;
  for (Fold& fold : folds_) totals.push_back(fold.per_lane());
  for (const loops::Variable variable : variables_) totals.push_back(k_.read(variable));
  return totals;
}

// Two picks are combined in the order of their positions, as a pass through the row would meet
// them.
Values Totals::across_lanes() {
  Values totals;
  for (Fold& fold : folds_) totals.push_back(fold.across_lanes());
  if (!totals.empty()) return totals;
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
