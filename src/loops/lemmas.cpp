#include "loops/lemmas.h"

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "loops/integer_sets.h"

namespace tenon::loops {
namespace {

bool is_of_sizes(const Atom* atom) { return atom->symbol.kind == Symbol::Size; }

// The terms of a Dim that no loop changes.
Dim terms_of_sizes(const Dim& dim) {
  Dim sum;
  for (const Dim::Term& term : dim.terms()) {
    if (std::ranges::all_of(term.monomial->atoms, is_of_sizes)) sum = sum + Dim(term);
  }
  return sum;
}

// The terms of a Dim that are multiples of a quotient by `divisor`.
Dim quotients_by(const Dim& divisor, const Dim& dim) {
  Dim sum;
  for (const Dim::Term& term : dim.terms()) {
    const Atom* atom = term.monomial->atoms.back();
    if (atom->kind == Atom::FloorDiv && atom->rhs == divisor) sum = sum + Dim(term);
  }
  return sum;
}

class Lemmas {
 public:
  explicit Lemmas(const Facts& facts) : facts_(facts) {}

  bool prove(const Dim& original) {
    for (const Dim& fact : facts_.inequalities()) {
      const Dim restated = without_common_factors(simplest(fact));
      if (restated != fact) facts_.assume_nonnegative(restated);
    }
    const Dim goal = simplest(original);
    learn_signs(goal);
    for (const Dim::Term& term : goal.terms()) bound_quotient(term, goal);
    return follows(goal) || follows_by_digits(goal);
  }

 private:
  bool follows(const Dim& goal) const {
    if (goal.is_constant()) return goal.offset() >= 0;
    return facts_.proves_nonnegative(goal) || isl_proves_nonnegative(facts_, goal);
  }

  // An index was simplified under guards that came after the facts that bound it, so the two meet
  // only in their simplest forms.
  Dim simplest(const Dim& dim) const {
    return facts_.simplify(dim.substitute([&](Symbol symbol) -> std::optional<Dim> {
      const Interval range = facts_.interval(symbol);
      return range.low == range.high ? std::optional<Dim>(range.low) : std::nullopt;
    }));
  }

  // A reshape says that a * b <= a * c, which is b <= c wherever there are elements.
  Dim without_common_factors(const Dim& nonnegative) const {
    if (nonnegative.is_constant()) return nonnegative;
    for (const Atom* atom : nonnegative.terms()[0].monomial->atoms) {
      const auto [multiples, rest] = nonnegative.split_multiples(Dim(atom));
      if (rest == 0 && facts_.proves_at_most(1, Dim(atom)))
        return without_common_factors(multiples);
    }
    return nonnegative;
  }

  // From the inside out, so that each proof is short.
  void learn_signs(const Dim& dim) {
    for (const Dim::Term& term : dim.terms()) {
      for (const Atom* atom : term.monomial->atoms) {
        const Dim value(atom);
        if (!visited_.insert(value).second) continue;
        learn_signs(atom->lhs);
        learn_signs(atom->rhs);
        if (facts_.interval(value).low < 0 && facts_.proves_nonnegative(value))
          facts_.assume_nonnegative(value);
      }
    }
  }

  // For a goal c * n - c * div(x, d) + ..., tries whether the quotient is below n.
  void bound_quotient(const Dim::Term& term, const Dim& goal) {
    const Atom* atom = term.monomial->atoms[0];
    if (term.coefficient > 0 || term.monomial->atoms.size() > 1 || atom->kind != Atom::FloorDiv ||
        atom->rhs.is_constant() || is_of_sizes(atom))
      return;
    const int64_t step = (-Dim(term)).content();
    Dim end = terms_of_sizes(goal).split_multiples(step).first;
    if (end == 0) end = floor_div(goal.offset(), step) + 1;
    if (follows(atom->rhs - 1) && follows(end * atom->rhs - 1 - atom->lhs))
      facts_.assume_nonnegative(end - 1 - Dim(atom));
  }

  // An index into merged axes is radix * high + low, and each digit has a bound of its own.
  bool follows_by_digits(const Dim& goal) const {
    std::unordered_set<Dim> tried;
    for (const Dim::Term& term : goal.terms()) {
      if (term.monomial->atoms.size() == 1) continue;
      for (const Atom* atom : term.monomial->atoms) {
        const Dim radix(atom);
        if (!is_of_sizes(atom) || !tried.insert(radix).second || !follows(radix)) continue;
        const auto [high, low] = goal.split_multiples(radix);
        // A low digit that is a remainder has a multiple of the radix in it.
        const Dim of_remainders = quotients_by(radix, high);
        for (const Dim& borrowed : {Dim(1), Dim(0), of_remainders + 1}) {
          if (follows(high - borrowed) && follows(low + borrowed * radix)) return true;
        }
      }
    }
    return false;
  }

  Facts facts_;
  std::unordered_set<Dim> visited_;
};

}  // namespace

bool lemmas_prove_nonnegative(const Facts& facts, const Dim& goal) {
  return Lemmas(facts).prove(goal);
}

}  // namespace tenon::loops
