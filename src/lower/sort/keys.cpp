#include "lower/sort/keys.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "graph/analysis.h"

namespace tenon::lower::sorting {
namespace {

// Finding their order takes time that grows as the cube of this.
constexpr size_t kMostKeysTried = 128;

class ComparatorReader {
 public:
  ComparatorReader(const Kernel& k, const graph::Op& sort)
      : k_(k), sort_(sort), region_(sort.regions[0]) {
    for (size_t i = 0; i < region_.parameters.size(); ++i)
      traits_[region_.parameters[i]] = {i % 2 == 0 ? kFirst : kSecond,
                                        region_.parameters[i / 2 * 2]};
    for (const graph::Op& op : region_.ops) trace(op);
  }

  // The next key is the one that decides by itself, once all before it are equal.
  std::optional<Keys> run() {
    if (candidates_.empty() || candidates_.size() > kMostKeysTried) return std::nullopt;
    Keys keys;
    while (outcome() != false) {
      const auto next = std::ranges::find_if(candidates_, [&](const auto& candidate) {
        return !relations_.contains(candidate.first) && direction_of(candidate.first);
      });
      if (next == candidates_.end()) return std::nullopt;
      add_key(keys, next->second, *direction_of(next->first) > 0);
      relations_[next->first] = 0;
    }
    if (keys.list.empty()) return std::nullopt;
    complete_formula(keys);
    return keys;
  }

 private:
  using enum ScalarOp;
  using Value = graph::Value;
  using Truth = std::optional<bool>;

  // Which of the two elements a value depends on.
  static constexpr int kFirst = 1, kSecond = 2;
  struct Traits {
    int sides = 0;
    // The first value that is the same function of its element, whichever that is.
    std::optional<Value> twin;
  };

  Value twin(Value x) const { return traits_[x].twin.value_or(x); }

  void trace(const graph::Op& op) {
    if (!op.is<graph::Elementwise>()) return;
    const Value result = op.results[0];
    graph::Values twins;
    for (const Value x : op.operands) {
      traits_[result].sides |= traits_[x].sides;
      twins.push_back(twin(x));
    }
    const std::tuple formula(op.as<graph::Elementwise>()->op, element_of(result), twins);
    traits_[result].twin = formulas_.try_emplace(formula, result).first->second;
    if (compares_twins(op))
      candidates_.try_emplace(twins[0], op.operands[traits_[op.operands[0]].sides == kSecond]);
  }

  bool compares_twins(const graph::Op& op) const {
    if (!op.is(Less) && !op.is(LessEqual) && !op.is(Equal) && !op.is(NotEqual)) return false;
    const Value x = op.operands[0], y = op.operands[1];
    return twin(x) == twin(y) && traits_[x].sides * traits_[y].sides == kFirst * kSecond;
  }

  // The comparator's answer, if `relations_` settle it.
  Truth outcome() const {
    graph::ValueMap<Truth> truths;
    for (const graph::Op& op : region_.ops) truths[op.results[0]] = evaluate(op, truths);
    return truths[region_.results[0]];
  }

  Truth evaluate(const graph::Op& op, const graph::ValueMap<Truth>& truths) const {
    if (element_of(op.results[0]) != kBool) return std::nullopt;
    if (compares_twins(op)) {
      const auto found = relations_.find(twin(op.operands[0]));
      if (found == relations_.end()) return std::nullopt;
      const int sign = traits_[op.operands[0]].sides == kFirst ? found->second : -found->second;
      return op.is(Less) ? sign < 0 : op.is(LessEqual) ? sign <= 0 : op.is(Equal) == (sign == 0);
    }
    const auto operand = [&](size_t i) {
      const std::optional<Scalar> known = constant(op.operands[i]);
      return known ? Truth(known->bits != 0) : truths[op.operands[i]];
    };
    if (op.is(Not) && operand(0)) return operand(0) == false;
    if (op.is(Select) && operand(0)) return operand(operand(0) == true ? 1 : 2);
    if (!op.is(And) && !op.is(Or)) return std::nullopt;
    const bool decisive = op.is(Or);
    if (operand(0) == decisive || operand(1) == decisive) return decisive;
    return operand(0) && operand(1) ? Truth(!decisive) : std::nullopt;
  }

  // The relation in which this key puts the first element first, if the other one puts it last.
  std::optional<int> direction_of(Value key) {
    const auto outcome_if = [&](int sign) {
      relations_[key] = sign;
      const Truth truth = outcome();
      relations_.erase(key);
      return truth;
    };
    const Truth if_less = outcome_if(-1), if_greater = outcome_if(1);
    if (!if_less || !if_greater || if_less == if_greater) return std::nullopt;
    return *if_less ? -1 : 1;
  }

  // Looks through the formulas for the orders of floats, so that a key can give its element back.
  void add_key(Keys& keys, Value x, bool descends) const {
    bool is_numeric = element_of(x).is_float();
    if (const std::optional<Value> in_total_order = float_behind_integer(x)) {
      const std::optional<Value> plain = float_behind_canonical(*in_total_order);
      is_numeric = plain.has_value();
      x = plain.value_or(*in_total_order);
    }
    keys.list.push_back({element_of(x), descends, is_numeric, operand_of(x)});
    keys.formula.results.push_back(x);
  }

  // The x of `bits(x) < 0 ? bits(x) ^ highest : bits(x)`.
  std::optional<Value> float_behind_integer(Value key) const {
    const ElementType type = element_of(key);
    const graph::Values* choice = operands_of(key, Select);
    if (!choice || !type.is_signed()) return std::nullopt;
    const Value bits = choice->back();
    const graph::Values* cast = operands_of(bits, Bitcast);
    const bool matches = cast && has_infinities(element_of(cast->front())) &&
                         applies((*choice)[0], Less, bits, {type}) &&
                         applies((*choice)[1], Xor, bits, Scalar::highest(type));
    return matches ? std::optional(cast->front()) : std::nullopt;
  }

  // The x of `x != x ? NaN : x == 0 ? 0 : x`.
  std::optional<Value> float_behind_canonical(Value key) const {
    const graph::Values* outer = operands_of(key, Select);
    const graph::Values* inner = outer ? operands_of(outer->back(), Select) : nullptr;
    if (!inner) return std::nullopt;
    const Value x = inner->back();
    const Scalar zero = {element_of(x)}, nan = constant((*outer)[1]).value_or(zero);
    const graph::Values* unequal = operands_of(outer->front(), NotEqual);
    const bool matches = unequal && *unequal == graph::Values{x, x} &&
                         std::isnan(nan.to_double()) && nan.bits >> (nan.type.bits - 1) == 0 &&
                         applies(inner->front(), Equal, x, zero) && constant((*inner)[1]) == zero;
    return matches ? std::optional(x) : std::nullopt;
  }

  void complete_formula(Keys& keys) const {
    std::set<Value> needed(keys.formula.results.begin(), keys.formula.results.end());
    for (const graph::Op& op : std::views::reverse(region_.ops)) {
      if (!needed.contains(op.results[0])) continue;
      needed.insert(op.operands.begin(), op.operands.end());
      keys.formula.ops.push_back(op);
    }
    std::ranges::reverse(keys.formula.ops);
    for (const Value parameter : region_.parameters) {
      if (!needed.contains(parameter)) continue;
      keys.formula.parameters.push_back(parameter);
      keys.operands.push_back(sort_.operands[*operand_of(parameter)]);
    }
  }

  ElementType element_of(Value x) const { return k_.type_of(x).element; }

  std::optional<size_t> operand_of(Value x) const {
    const auto found = std::ranges::find(region_.parameters, x);
    if (found == region_.parameters.end()) return std::nullopt;
    return (found - region_.parameters.begin()) / 2;
  }

  const graph::Values* operands_of(Value x, ScalarOp op) const {
    const graph::Op* maker = k_.definition(x);
    return maker && maker->is(op) ? &maker->operands : nullptr;
  }

  std::optional<Scalar> constant(Value x) const {
    const graph::Op* maker = k_.definition(x);
    const auto* known = maker ? maker->as<graph::Constant>() : nullptr;
    return known ? std::optional(known->tensor->at(0)) : std::nullopt;
  }

  bool applies(Value result, ScalarOp op, Value left, Scalar right) const {
    const graph::Values* operands = operands_of(result, op);
    return operands && operands->front() == left && constant(operands->back()) == right;
  }

  const Kernel& k_;
  const graph::Op& sort_;
  const graph::Block& region_;
  graph::ValueMap<Traits> traits_;
  std::map<std::tuple<ScalarOp, ElementType, graph::Values>, Value> formulas_;
  // Both by twin. What is compared, as the first element has it; and the sign of that less the
  // second's, where it is taken as known.
  std::map<Value, Value> candidates_;
  std::map<Value, int> relations_;
};

}  // namespace

std::optional<Keys> find_keys(const Kernel& k, const graph::Op& sort) {
  return ComparatorReader(k, sort).run();
}

}  // namespace tenon::lower::sorting
