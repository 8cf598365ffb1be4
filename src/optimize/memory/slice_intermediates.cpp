#include "optimize/memory/slice_intermediates.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <unordered_set>

#include "graph/analysis.h"
#include "graph/builder.h"
#include "graph/clone.h"
#include "graph/indexing.h"
#include "optimize/memory/cuts.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// How many ops back from its consumer a loop reaches.
constexpr size_t kMaxSpan = 512;

// The ops of a block that a loop in the place of its last op would compute in slices: the large
// ones that lead to it, and all that lie between those.
class Span {
 public:
  Span(const Function& function, std::span<const Op> ops, double max_bytes)
      : function_(function), max_bytes_(max_bytes) {
    ops = ops.last(std::min(ops.size(), kMaxSpan));
    std::unordered_set<Value> wanted(ops.back().operands.begin(), ops.back().operands.end());
    std::unordered_set<const Op*> large;
    for (const Op& op : std::views::reverse(ops.first(ops.size() - 1))) {
      if (std::ranges::none_of(op.results, [&](Value x) { return wanted.contains(x); })) continue;
      if (stored_bytes(op) > 0) large.insert(&op);
      if (stored_bytes(op) > 0 || op.is<View>())
        wanted.insert(op.operands.begin(), op.operands.end());
    }
    for (const Op& op : ops) {
      if (!large.contains(&op) &&
          std::ranges::none_of(op.operands, [&](Value x) { return makers_.contains(x); }))
        continue;
      for (const Value result : op.results) makers_.emplace(result, &op);
    }
  }

  // What the op's result takes in memory, if that is too much, and otherwise 0.
  double stored_bytes(const Op& op) const {
    if (op.results.empty() || op.is<View, Weight, Constant, Iota>()) return 0;
    const double bytes = estimate(function_.type(op.results[0]).stored_bytes());
    return bytes > max_bytes_ ? bytes : 0;
  }

  // How to make a slice of the value inside the loop; nothing if it is made whole before it.
  std::optional<std::pair<const Op*, Cut>> recipe(Value value, int axis) const {
    if (!makers_.contains(value)) return std::nullopt;
    const Op* op = makers_.at(value);
    for (Cut& cut : find_cuts(function_, *op)) {
      if (cut.axis == axis) return std::pair(op, std::move(cut));
    }
    return std::nullopt;
  }

  // The largest of the large values that a cut leaves whole, and of those that it slices.
  struct Effect {
    double whole = 0, sliced = 0;
    std::set<std::pair<Value, int>> seen;
  };
  void measure(const Op& op, const Cut& cut, Effect& effect) const {
    for (size_t k = 0; k < op.operands.size(); ++k) {
      const Value value = op.operands[k];
      const int axis = cut.operands.empty() || !cut.operands[k] ? -1 : cut.operands[k]->axis;
      if (!makers_.contains(value) || !effect.seen.emplace(value, axis).second) continue;
      const auto inner = recipe(value, axis);
      const Op& maker = *makers_.at(value);
      double& largest = inner ? effect.sliced : effect.whole;
      largest = std::max(largest, stored_bytes(maker));
      // A small value that is made whole gets a loop of its own.
      if (inner || maker.is<View>()) measure(maker, inner ? inner->second : Cut{}, effect);
    }
  }

 private:
  const Function& function_;
  double max_bytes_;
  std::unordered_map<Value, const Op*> makers_;
};

// Writes one turn: `count` steps from `first` on.
class Turn {
 public:
  Turn(Builder& b, const Span& span, Value first, int64_t count)
      : b_(b), span_(span), first_(first), count_(count) {}

  // Takes the results so far, and returns them with this turn's part.
  Values advance(const Op& op, const Cut& cut, Values totals) {
    const Values parts = compute(op, cut, 1);
    for (size_t k = 0; k < parts.size(); ++k) {
      if (!cut.axis) {
        totals[k] = b_.compute(cut.combiner, {totals[k], parts[k]});
        continue;
      }
      Values starts(b_.shape(parts[k]).size(), b_.splat({kI64}));
      starts[*cut.axis] = first_;
      totals[k] = b_.dynamic_update_slice(totals[k], parts[k], starts);
    }
    return totals;
  }

 private:
  Values compute(const Op& op, const Cut& cut, int64_t factor) {
    Op copy = Cloner(b_.function(), b_.function()).clone(op);
    for (size_t k = 0; k < op.operands.size(); ++k) {
      if (const auto& part = cut.operands[k])
        copy.operands[k] = slice(op.operands[k], part->axis, factor * part->factor);
    }
    for (const Value result : copy.results) {
      if (cut.axis) b_.function().type(result).shape[*cut.axis] = count_ * factor;
    }
    return b_.block().ops.emplace_back(std::move(copy)).results;
  }

  Value slice(Value value, int axis, int64_t factor) {
    const auto key = std::tuple(value, axis, factor);
    if (slices_.contains(key)) return slices_.at(key);
    if (const auto recipe = span_.recipe(value, axis)) {
      const Op& op = *recipe->first;
      const Values made = compute(op, recipe->second, factor);
      for (size_t k = 0; k < made.size(); ++k) slices_[{op.results[k], axis, factor}] = made[k];
      return slices_.at(key);
    }
    Shape shape = b_.shape(value);
    shape[axis] = count_ * factor;
    Values starts(shape.size(), b_.splat({kI64}));
    starts[axis] =
        b_.compute(ScalarOp::Multiply, {first_, b_.splat(Scalar::from_int(kI64, factor))});
    return slices_[key] = b_.dynamic_slice(value, starts, shape);
  }

  Builder& b_;
  const Span& span_;
  Value first_;
  int64_t count_;
  std::map<std::tuple<Value, int, int64_t>, Value> slices_;
};

// Whole turns run in a While, and the rest after it.
void write_loop(Builder& b, const Span& span, const Op& op, const Cut& cut, int64_t count) {
  const auto number = [&](int64_t n) { return b.splat(Scalar::from_int(kI64, n)); };
  const int64_t end = cut.extent / count * count;
  Values state = {number(0)};
  std::vector<Type> types = {{kI64}};
  for (const Value result : op.results) {
    const Type& type = types.emplace_back(b.type(result));
    state.push_back(op.is<Reduce>() && !cut.axis ? b.broadcast(op.operands[1], type.shape)
                                                 : b.splat({type.element}, type.shape));
  }
  Block condition = b.region(types, [&](const Values& now) {
    return Values{b.compute(ScalarOp::Less, {now[0], number(end)})};
  });
  Block body = b.region(types, [&](const Values& now) {
    const Values totals =
        Turn(b, span, now[0], count).advance(op, cut, {now.begin() + 1, now.end()});
    return join({b.compute(ScalarOp::Add, {now[0], number(count)})}, totals);
  });
  Values totals = b.append(While{}, state, types, {std::move(condition), std::move(body)});
  totals.erase(totals.begin());
  if (end < cut.extent)
    totals = Turn(b, span, number(end), cut.extent - end).advance(op, cut, totals);
  for (size_t k = 0; k < totals.size(); ++k) {
    b.block().ops.push_back({View{identity_map(b.shape(totals[k]).size())},
                             {totals[k]},
                             {op.results[k]},
                             {},
                             op.location});
  }
}

// The ops that replace the last of `ops`, if a loop there would make anything smaller.
std::vector<Op> as_loop(Function& function, std::span<const Op> ops, double max_bytes) {
  const Op& op = ops.back();
  const auto count_of = [&](Value value) { return estimate_count(function.type(value).shape); };
  if (op.is<View>() && count_of(op.results[0]) >= count_of(op.operands[0])) return {};
  const Span span(function, ops, max_bytes);
  std::optional<Cut> best;
  Span::Effect least;
  for (const Cut& cut : find_cuts(function, op)) {
    Span::Effect effect;
    span.measure(op, cut, effect);
    const auto peak = [&](const Span::Effect& e, const Cut& c) {
      return std::max({e.whole, e.sliced / static_cast<double>(c.extent), max_bytes});
    };
    if (effect.sliced <= effect.whole || (best && peak(effect, cut) >= peak(least, *best)))
      continue;
    best = cut;
    least = std::move(effect);
  }
  if (!best) return {};
  Block loop;
  Builder b(function, loop);
  b.location = op.location;
  const double count = std::floor(static_cast<double>(best->extent) * max_bytes / least.sliced);
  write_loop(b, span, op, *best, std::max<int64_t>(1, static_cast<int64_t>(count)));
  return std::move(loop.ops);
}

// Backward, so that the last consumer takes in the earlier ones, as a softmax does its maximum.
void slice_block(Function& function, Block& block, double max_bytes) {
  ValueMap<bool> live;
  for (const Value result : block.results) live[result] = true;
  std::vector<Op> reversed;
  for (; !block.ops.empty(); block.ops.pop_back()) {
    Op& op = block.ops.back();
    if (std::ranges::none_of(op.results, [&](Value result) { return live[result]; })) continue;
    std::vector<Op> ops = as_loop(function, block.ops, max_bytes);
    if (ops.empty()) {
      for (Block& region : op.regions) {
        if (op.is<While, Case>()) slice_block(function, region, max_bytes);
      }
      ops.push_back(std::move(op));
    }
    for (Op& made : std::views::reverse(ops)) {
      for_each_use(made, [&](Value value) { live[value] = true; });
      reversed.push_back(std::move(made));
    }
  }
  std::ranges::move(std::views::reverse(reversed), std::back_inserter(block.ops));
}

}  // namespace

void slice_intermediates(Module& module, double max_bytes) {
  for (Function& function : module.functions) slice_block(function, function.body, max_bytes);
}

}  // namespace tenon::optimize
