#include "support/facts.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "support/cancellation.h"
#include "support/checked.h"
#include "support/hash.h"

namespace tenon {
namespace {

// Steps of elimination for one proof. The built-in kernels need fewer than 30.
constexpr int kProofBudget = 200;
constexpr size_t kMostAnswers = 1 << 14;
// Each minimum or maximum of a sum doubles the facts that follow from it.
constexpr int kMostOtherChoices = 5;

bool is_choice(const Dim::Term& term) {
  const Atom::Kind kind = term.monomial->atoms.back()->kind;
  return kind == Atom::Min || kind == Atom::Max;
}

// Interval ends are worked out in a wider type. An unbounded end stands in as a number so large
// that no bounded end cancels it.
__extension__ using Wide = __int128;
constexpr Wide kHuge = Wide{1} << 100;

bool is_unbounded(int64_t end) { return end == Interval::kNoLow || end == Interval::kNoHigh; }

Wide multiply_ends(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (is_unbounded(a) || is_unbounded(b)) return (a < 0) == (b < 0) ? kHuge : -kHuge;
  return Wide{a} * b;
}

// An end that does not fit moves outward to "unbounded", or inward to the last number that fits.
Interval narrow(Wide low, Wide high) {
  return {static_cast<int64_t>(std::clamp<Wide>(low, Interval::kNoLow, Interval::kNoHigh - 1)),
          static_cast<int64_t>(std::clamp<Wide>(high, Interval::kNoLow + 1, Interval::kNoHigh))};
}

Interval operator+(Interval a, Interval b) {
  return narrow(multiply_ends(a.low, 1) + multiply_ends(b.low, 1),
                multiply_ends(a.high, 1) + multiply_ends(b.high, 1));
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({multiply_ends(a.low, b.low), multiply_ends(a.low, b.high),
                   multiply_ends(a.high, b.low), multiply_ends(a.high, b.high)});
  return narrow(low, high);
}

Interval divide(Interval a, Interval b) {
  const auto end = [](int64_t dividend, int64_t divisor) {
    return is_unbounded(dividend) ? dividend
                                  : floor_divide(dividend, std::max<int64_t>(divisor, 1));
  };
  return {std::min(end(a.low, b.low), end(a.low, b.high)),
          std::max(end(a.high, b.low), end(a.high, b.high))};
}

Interval intersect(Interval a, Interval b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

// The same inequality over the integers, with the smallest coefficients.
Dim tighten(const Dim& nonnegative) {
  const int64_t content = nonnegative.content();
  return content > 1 ? nonnegative.split_multiples(content).first : nonnegative;
}

// One step of long division by a positive Dim, kept only if it leaves less than it found.
Dim divide_by_positive(const Dim& a, const Dim& b) {
  const Dim::Term& leading = b.terms().back();
  if (leading.coefficient < 0) return floor_div(a, b);
  const Dim quotient = a.split_multiples(Dim(leading)).first;
  const Dim rest = a - quotient * b;
  return rest.complexity() < a.complexity() ? quotient + floor_div(rest, b) : floor_div(a, b);
}

// That a loop over merged axes runs at all shows that none is empty, so each can be divided by.
void assume_factors_positive(Facts& facts, const Dim& positive) {
  for (const Atom* atom : positive.terms()[0].monomial->atoms) {
    const auto [factor, rest] = positive.split_multiples(Dim(atom));
    if (rest != 0) continue;
    if (!factor.is_constant() && facts.interval(Dim(atom)).low >= 0) {
      facts.assume_nonnegative(Dim(atom) - 1);
      facts.assume_nonnegative(factor - 1);
      return;
    }
    if (factor == 1 && atom->kind == Atom::FloorDiv && atom->rhs.is_constant()) {
      facts.assume_nonnegative(atom->lhs - atom->rhs);
    }
  }
}

}  // namespace

// It has no lock, so facts and their copies stay on one thread.
struct Facts::Memo {
  using Question = std::pair<Dim, uint64_t>;
  struct Hash {
    size_t operator()(const Question& q) const { return hash_combine(q.first.hash(), q.second); }
  };
  template <typename Answer>
  using Answers = std::unordered_map<Question, Answer, Hash>;

  template <typename Answer>
  static Answer recall(Answers<Answer>& answers, Question question, const auto& work_out) {
    if (const auto found = answers.find(question); found != answers.end()) return found->second;
    Answer answer = work_out();
    if (answers.size() >= kMostAnswers) answers.clear();
    answers.emplace(std::move(question), answer);
    return answer;
  }

  Answers<bool> proofs;
  Answers<Dim> simplest;
  uint64_t serials = 0;
};

// Facts about symbols further in than a Dim's own say nothing of it, so answers outlive them.
uint64_t Facts::state_for(const Dim& dim) const {
  const Symbol innermost = dim.last_atom()->symbol;
  for (const Fact& fact : std::views::reverse(facts_)) {
    if (fact.subject->symbol <= innermost) return fact.serial;
  }
  return 0;
}

void Facts::assume_nonnegative(const Dim& dim) {
  if (dim.is_constant()) return;
  if (!memo_) memo_ = std::make_shared<Memo>();
  Fact fact{.nonnegative = tighten(dim), .subject = dim.last_atom(), .serial = ++memo_->serials};
  const Atom* subject = fact.subject;
  const auto [slope, rest] = fact.nonnegative.split_multiples(Dim(subject));
  fact.slope = is_unbounded(slope.offset()) ? 0 : slope.constant().value_or(0);
  if (const int64_t most = interval(rest).high; !is_unbounded(most)) {
    if (fact.slope > 0) fact.bound.low = -floor_divide(most, fact.slope);
    if (fact.slope < 0) fact.bound.high = floor_divide(most, -fact.slope);
  }
  facts_.push_back(fact);

  // A lower bound on a minimum holds of both operands, and likewise for a maximum.
  if (fact.slope != 0 && subject->kind == (fact.slope > 0 ? Atom::Min : Atom::Max) &&
      std::ranges::count_if(rest.terms(), is_choice) <= kMostOtherChoices) {
    assume_nonnegative(rest + slope * subject->lhs);
    assume_nonnegative(rest + slope * subject->rhs);
  }
  // One on a maximum holds of the operand that can meet it.
  if (fact.slope != 0 && subject->kind == (fact.slope > 0 ? Atom::Max : Atom::Min) &&
      interval(rest + slope * subject->rhs).high < 0) {
    assume_nonnegative(rest + slope * subject->lhs);
  }
  const int64_t offset = fact.nonnegative.offset();
  if (offset < 0) assume_factors_positive(*this, fact.nonnegative - offset);
}

void Facts::assume_in_range(Symbol symbol, const Dim& begin, const Dim& end) {
  assume_nonnegative(symbol - begin);
  assume_nonnegative(end - 1 - symbol);
}

void Facts::assume_axes_within(const Shape& shape) {
  for (size_t i = 0; i < shape.size(); ++i) assume_in_range(axis(i), 0, shape[i]);
}

std::vector<Dim> Facts::inequalities() const {
  std::vector<Dim> all;
  for (const Fact& fact : facts_) all.push_back(fact.nonnegative);
  return all;
}

Interval Facts::interval(const Atom* atom) const {
  Interval range;
  if (atom->kind != Atom::Variable) {
    const Interval a = interval(atom->lhs);
    const Interval b = interval(atom->rhs);
    if (atom->kind == Atom::FloorDiv) range = divide(a, b);
    if (atom->kind == Atom::Min) range = {std::min(a.low, b.low), std::min(a.high, b.high)};
    if (atom->kind == Atom::Max) range = {std::max(a.low, b.low), std::max(a.high, b.high)};
  }
  for (const Fact& fact : facts_) {
    if (fact.subject == atom) range = intersect(range, fact.bound);
  }
  return range;
}

Interval Facts::interval(const Dim& dim) const {
  Interval sum = narrow(dim.offset(), dim.offset());
  for (const Dim::Term& term : dim.terms()) {
    Interval product = narrow(term.coefficient, term.coefficient);
    for (const Atom* atom : term.monomial->atoms) product = product * interval(atom);
    sum = sum + product;
  }
  return sum;
}

bool Facts::prove(const Dim& goal, int& budget) const {
  const Interval range = interval(goal);
  if (range.low >= 0) return true;
  if (range.high < 0 || budget <= 0) return false;
  return eliminate_last_atom(tighten(goal), --budget);
}

// Replaces the goal's last atom with a bound on it, from a fact or from its definition.
bool Facts::eliminate_last_atom(const Dim& goal, int& budget) const {
  const Atom* atom = goal.last_atom();
  const auto [slope, rest] = goal.split_multiples(Dim(atom));
  const bool rising = prove(slope, budget);
  if (!rising && !prove(-slope, budget)) return false;

  // Over the integers, scale * goal > -scale is as good as goal >= 0.
  const auto prove_scaled = [&, &slope = slope, &rest = rest](const Dim& scale, const Dim& bound) {
    return prove(scale * rest + slope * bound + scale - 1, budget);
  };
  for (const Fact& fact : std::views::reverse(facts_)) {
    if (fact.subject != atom || fact.slope == 0 || (fact.slope > 0) != rising) continue;
    const Dim others = fact.nonnegative - Dim(atom) * fact.slope;
    if (rising ? prove_scaled(fact.slope, -others) : prove_scaled(-fact.slope, others)) return true;
  }

  if (atom->kind == Atom::Variable) return false;
  if (atom->kind == Atom::FloorDiv) {
    if (!prove(atom->rhs - 1, budget)) return false;
    const Dim multiple = rising ? atom->lhs - atom->rhs + 1 : atom->lhs;  // bounds divisor * atom
    if (prove_scaled(atom->rhs, multiple)) return true;
    // That bound is below 0 for a small dividend, though the quotient is not.
    if (rising && interval(rest).low >= 0 && prove(atom->lhs, budget)) return true;
    if (slope.is_constant()) {
      // Scaling by a size loses the rounding that a stride gains, so that is divided out first.
      const Dim stride = rising ? slope : -slope;
      if (stride == 1 || atom->rhs.is_constant()) return false;
      const Dim room = atom->rhs * floor_div(rest, stride) + atom->rhs - 1;
      return prove(rising ? room + multiple : room - multiple, budget);
    }
    // Scaling has made a product of sizes. A remainder needs no scaling, nor does a fixed bound.
    if (slope == (rising ? atom->rhs : -atom->rhs)) {
      return prove(rising ? rest + multiple : rest - multiple, budget);
    }
    const int64_t end = rising ? interval(atom).low : interval(atom).high;
    return !is_unbounded(end) && prove_scaled(1, end);
  }
  if ((atom->kind == Atom::Min) == rising) {
    return prove_scaled(1, atom->lhs) && prove_scaled(1, atom->rhs);
  }
  return prove_scaled(1, atom->lhs) || prove_scaled(1, atom->rhs);
}

bool Facts::proves_nonnegative(const Dim& dim) const {
  stop_if_cancelled();  // every stage of the compiler comes here often
  const Interval range = interval(dim);
  if (range.low >= 0 || range.high < 0) return range.low >= 0;
  const auto attempt = [&] {
    int budget = kProofBudget;
    try {
      return prove(dim, budget);
    } catch (const Overflow&) {
      return false;
    }
  };
  return memo_ ? Memo::recall(memo_->proofs, {dim, state_for(dim)}, attempt) : attempt();
}

bool Facts::proves_at_most(const Dim& a, const Dim& b) const {
  if (a.is_constant() && b.is_constant()) return a.offset() <= b.offset();
  try {
    return proves_nonnegative(b - a);
  } catch (const Overflow&) {
    return false;
  }
}

bool Facts::proves_equal(const Dim& a, const Dim& b) const {
  return a == b || (proves_at_most(a, b) && proves_at_most(b, a));
}

Dim Facts::simplify_division(const Dim& dividend, const Dim& divisor) const {
  const auto is_below = [&](const Dim& dim, const Dim& end) {
    return proves_at_most(dim, end - 1) && proves_nonnegative(dim);
  };
  if (!divisor.is_constant() && !dividend.is_constant()) {
    const Dim shorter = divide_by_positive(dividend, divisor);
    if (shorter != floor_div(dividend, divisor) && proves_at_most(1, divisor))
      return simplify(shorter);
  }
  const Interval range = divide(interval(dividend), interval(divisor));
  if (range.low == range.high) return range.low;
  if (is_below(dividend, divisor)) return 0;
  if (!divisor.is_constant() || divisor.offset() <= 1) return floor_div(dividend, divisor);

  // (g * a + r) / (g * b) is a / b when 0 <= r < g: a vector that starts at a multiple of its width
  // does not straddle a panel.
  for (const Dim::Term& term : dividend.terms()) {
    const int64_t common = std::gcd(Dim(term).content(), divisor.offset());
    if (common == 1) continue;
    const auto [multiples, rest] = dividend.split_multiples(common);
    if (is_below(rest, common)) {
      return common == divisor.offset() ? multiples
                                        : simplify_division(multiples, divisor.offset() / common);
    }
  }
  return floor_div(dividend, divisor);
}

Dim Facts::simplify_atom(const Atom* atom) const {
  const Dim a = simplify(atom->lhs);
  const Dim b = simplify(atom->rhs);
  if (atom->kind == Atom::FloorDiv) return simplify_division(a, b);
  if (proves_at_most(a, b)) return atom->kind == Atom::Min ? a : b;
  if (proves_at_most(b, a)) return atom->kind == Atom::Min ? b : a;
  return combine(atom->kind, a, b);
}

Dim Facts::simplify(const Dim& dim) const {
  if (dim.is_polynomial()) return dim;
  return dim.map_atoms([&](const Atom* atom) {
    Dim whole(atom);
    if (atom->kind == Atom::Variable) return whole;
    const auto work_out = [&] { return simplify_atom(atom); };
    return memo_ ? Memo::recall(memo_->simplest, {whole, state_for(whole)}, work_out) : work_out();
  });
}

std::vector<Dim> Facts::simplify(std::vector<Dim> dims) const {
  for (Dim& dim : dims) dim = simplify(dim);
  return dims;
}

}  // namespace tenon
