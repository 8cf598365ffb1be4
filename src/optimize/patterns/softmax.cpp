#include "optimize/patterns/softmax.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "graph/indexing.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// More guards, quotients and differences than any spelling puts around its exponential.
constexpr int kMostWrappers = 8;

// exp(exponent - shift) / total, or 0 where a mask does not hold.
struct Exponential {
  Element exponent;
  std::optional<Element> shift, total;
  std::vector<Condition> masks;   // inside the division
  std::vector<Condition> guards;  // outside it
  bool guards_nan = false;
};

// A Select that gives `shown` under a condition, and otherwise a constant.
struct Masked {
  Condition condition;
  Element shown;
  double fill;
};

class SoftmaxMatcher {
 public:
  SoftmaxMatcher(const ElementTracer& tracer, const ValueMap<int>& uses)
      : t_(tracer), uses_(uses), key_axis_(static_cast<int>(tracer.space.size()) - 1) {}

  std::optional<Softmax> match(const Element& weights, const std::optional<Element>& divisor) {
    const std::optional<Exponential> weight = take_apart(weights, divisor);
    if (!weight || !weight->total) return std::nullopt;
    const Values own_values = passed_;
    Element total = t_.origin(*weight->total);
    if (t_.is(total, ScalarOp::Abs)) total = t_.origin(t_.operand(total, 0));
    const std::optional<Element> summand = term_of(total, ScalarOp::Add);
    if (!summand) return std::nullopt;
    const std::optional<Exponential> term = take_apart(*summand, total);
    const std::optional<Element> logits =
        term && term->shift && term->shift == weight->shift
            ? term_of(peak_behind(*term->shift), ScalarOp::Maximum)
            : std::nullopt;
    if (!logits || !is_of_logits(*weight, *logits) || !is_of_logits(*term, *logits))
      return Softmax{weight->exponent, Softmax::Inexact};
    return Softmax{*logits, has_other_users(own_values) ? Softmax::Shared : Softmax::None,
                   weight->guards_nan, weight->guards};
  }

 private:
  Element follow(const Element& element) { return t_.origin(element, &passed_); }

  std::optional<Masked> as_masked(const Element& element) const {
    if (!t_.is(element, ScalarOp::Select)) return std::nullopt;
    for (const bool value : {true, false}) {
      const std::optional<double> fill = t_.constant(t_.operand(element, value ? 2 : 1));
      if (!fill) continue;
      Condition condition = {t_.origin(t_.operand(element, 0)), value};
      if (t_.is(condition.test, ScalarOp::Not))
        condition = {t_.origin(t_.operand(condition.test, 0)), !value};
      return Masked{condition, t_.operand(element, value ? 1 : 2), *fill};
    }
    return std::nullopt;
  }

  // Whether it shows p only if p == p.
  bool is_nan_guard(const Masked& masked) const {
    const auto& [test, value] = masked.condition;
    const Element shown = t_.origin(masked.shown);
    return t_.is(test, value ? ScalarOp::Equal : ScalarOp::NotEqual) &&
           t_.origin(t_.operand(test, 0)) == shown && t_.origin(t_.operand(test, 1)) == shown;
  }

  // Steps into a Select that puts `nothing` in the place of some elements.
  bool unmask(Element& element, double nothing, Exponential& found) {
    const std::optional<Masked> masked = as_masked(element);
    if (!masked || masked->fill != nothing) return false;
    if (nothing == 0 && !found.total && is_nan_guard(*masked)) {
      found.guards_nan = true;
      passed_.push_back(masked->condition.test.value);
    } else {
      (found.total ? found.masks : found.guards).push_back(masked->condition);
    }
    element = masked->shown;
    return true;
  }

  // Notes a term that is taken from a whole row of the exponent: the shift, log(total), or both.
  bool note_subtracted(const Element& subtracted, Exponential& found,
                       bool may_be_sum = true) const {
    const Element term = t_.origin(subtracted);
    if (may_be_sum && t_.is(term, ScalarOp::Add)) {
      return note_subtracted(t_.operand(term, 0), found, false) &&
             note_subtracted(t_.operand(term, 1), found, false);
    }
    const bool is_log = t_.is(term, ScalarOp::Log);
    std::optional<Element>& part = is_log ? found.total : found.shift;
    if (part) return false;
    part = is_log ? t_.operand(term, 0) : term;
    return true;
  }

  std::optional<Exponential> take_apart(Element element, const std::optional<Element>& divisor) {
    Exponential found = {.total = divisor};
    int budget = kMostWrappers;
    for (element = follow(element); !t_.is(element, ScalarOp::Exp); element = follow(element)) {
      if (--budget < 0) return std::nullopt;
      if (unmask(element, 0, found)) continue;
      const Op* op = t_.r.definition(element.value);
      const auto quotient = op ? match_quotient(t_, *op, element.index) : std::nullopt;
      if (!quotient || found.total) return std::nullopt;
      element = quotient->dividend;
      found.total = quotient->divisor;
    }
    for (element = t_.operand(element, 0); !found.shift;) {
      if (--budget < 0) return std::nullopt;
      element = follow(element);
      if (unmask(element, -HUGE_VAL, found)) continue;
      if (!t_.is(element, ScalarOp::Subtract)) break;
      if (!note_subtracted(t_.operand(element, 1), found)) return std::nullopt;
      element = t_.operand(element, 0);
    }
    found.exponent = t_.origin(element);
    return found;
  }

  // Whether no finite element of the type is below this.
  bool is_lowest(const std::optional<double>& number, const Element& like) const {
    const ElementType type = t_.r.element(like.value);
    if (!number || !type.is_float() || !(*number < 0)) return false;
    Scalar next = Scalar::from_double(type, *number);
    ++next.bits;
    return std::isinf(*number) || std::isinf(next.to_double());
  }

  // Whether the condition compares x or |x| with an infinity, and holds if x is finite.
  bool holds_if_finite(const Condition& condition, const Element& x) const {
    const auto& [test, value] = condition;
    const bool is_less = t_.is(test, ScalarOp::Less), differs = t_.is(test, ScalarOp::NotEqual);
    if (!is_less && !differs && !t_.is(test, ScalarOp::Equal)) return false;
    for (const size_t side : {0, 1}) {
      const double bound = t_.constant(t_.operand(test, side)).value_or(0);
      Element other = t_.origin(t_.operand(test, 1 - side));
      if (t_.is(other, ScalarOp::Abs)) other = t_.origin(t_.operand(other, 0));
      if (std::isinf(bound) && other == x)
        return value == (is_less ? (side == 1) == (bound > 0) : differs);
    }
    return false;
  }

  // Programs keep a shift finite. A row whose peak is not has a NaN among its weights either way.
  Element peak_behind(const Element& shift) const {
    if (const std::optional<Masked> masked = as_masked(shift)) {
      const Element peak = t_.origin(masked->shown);
      if (holds_if_finite(masked->condition, peak)) return peak;
    }
    if (!t_.is(shift, ScalarOp::Maximum)) return shift;
    for (const size_t side : {0, 1}) {
      if (is_lowest(t_.constant(t_.operand(shift, side)), shift))
        return t_.origin(t_.operand(shift, 1 - side));
    }
    return shift;
  }

  // What `total` combines over all of the keys, from an initial value that changes nothing.
  std::optional<Element> term_of(const Element& total, ScalarOp kind) {
    const Function& function = t_.r.function();
    const Op* reduce = t_.r.definition_as<Reduce>(total.value);
    if (!reduce || sole_operation(reduce->regions[0]) != kind || total.depends_on(key_axis_))
      return std::nullopt;
    const Shape keys = reduced_shape(function, *reduce);
    const std::optional<double> initial = t_.constant({reduce->operands[1]});
    if (element_count(keys) != t_.space.back() ||
        !(kind == ScalarOp::Add ? initial == 0.0 : is_lowest(initial, total))) {
      return std::nullopt;
    }
    passed_.push_back(total.value);
    const Index step = delinearize(axis(key_axis_), keys);
    return t_.at(reduce->operands[0], reduced_index(function, *reduce, total.index, step));
  }

  // Whether it is exp(logits - shift). Its masks may hide only keys whose logits are -inf, and
  // there its exponent may be anything. A guard may also hide a whole row.
  bool is_of_logits(const Exponential& power, const Element& given) const {
    const Element logits = t_.origin(given);
    std::vector<Condition> masks = power.guards;
    std::erase_if(masks, [&](const Condition& guard) { return !guard.test.depends_on(key_axis_); });
    masks = join(masks, power.masks);
    if (masks.empty()) return power.exponent == logits;
    const std::optional<Masked> hidden = as_masked(logits);
    if (!hidden || hidden->fill != -HUGE_VAL ||
        std::ranges::count(masks, hidden->condition) != std::ssize(masks)) {
      return false;
    }
    return where(hidden->condition, power.exponent) == where(hidden->condition, logits);
  }

  // What an element is wherever the condition holds.
  Element where(const Condition& condition, Element element) const {
    for (int budget = kMostWrappers; budget > 0; --budget) {
      const std::optional<Masked> masked = as_masked(element);
      if (!masked || masked->condition != condition) break;
      element = t_.origin(masked->shown);
    }
    return element;
  }

  // The first of the values has one user outside the softmax, which is the caller's.
  bool has_other_users(const Values& values) const {
    std::multiset<Value> known = {values[0]};
    for (const Value value : std::set(passed_.begin(), passed_.end())) {
      if (const Op* op = t_.r.definition(value))
        known.insert(op->operands.begin(), op->operands.end());
    }
    return std::ranges::any_of(
        values, [&](Value value) { return std::cmp_greater(uses_[value], known.count(value)); });
  }

  const ElementTracer& t_;
  const ValueMap<int>& uses_;
  int key_axis_;
  Values passed_;  // the softmax's own values, as far as they are known
};

}  // namespace

std::optional<Quotient> match_quotient(const ElementTracer& tracer, const Op& op,
                                       const Index& index) {
  if (op.is(ScalarOp::Divide)) return Quotient{{op.operands[0], index}, {op.operands[1], index}};
  if (!op.is(ScalarOp::Multiply)) return std::nullopt;
  for (const size_t side : {1, 0}) {
    const Element factor = tracer.origin({op.operands[side], index});
    const Element other = {op.operands[1 - side], index};
    if (tracer.is(factor, ScalarOp::Divide) && tracer.constant(tracer.operand(factor, 0)) == 1.0)
      return Quotient{other, tracer.operand(factor, 1)};
    if (tracer.is(factor, ScalarOp::Power) && tracer.constant(tracer.operand(factor, 1)) == -1.0)
      return Quotient{other, tracer.operand(factor, 0)};
  }
  return std::nullopt;
}

std::optional<Softmax> match_softmax(const ElementTracer& tracer, const Element& weights,
                                     const std::optional<Element>& divisor,
                                     const ValueMap<int>& uses) {
  return SoftmaxMatcher(tracer, uses).match(weights, divisor);
}

}  // namespace tenon::optimize
