#include "kernel/schedule/spans.h"

#include <algorithm>
#include <ranges>

#include "loops/integer_sets.h"

namespace tenon::kernel {
namespace {

// A constant bound beyond this is worse than a symbolic one.
constexpr int64_t kLargestConstantBound = 1 << 16;

class Sweeper {
 public:
  Sweeper(const Access::Binder& binder, const Facts& facts) : binder_(binder), facts_(facts) {}

  Span of(const Dim& dim) const {
    if (!dim.depends_on(binder_.symbol)) return {dim, dim};
    // Taken term by term, a remainder would seem to range far wider than its divisor.
    if (const auto remainder = find_remainder(dim);
        remainder && Dim(remainder->first).depends_on(binder_.symbol)) {
      const auto [atom, times] = *remainder;
      const Span rest = of(dim - times * mod(atom->lhs, atom->rhs));
      const Span part = product({0, max(of(atom->rhs).high, 1) - 1}, {times, times});
      return {rest.low + part.low, rest.high + part.high};
    }
    Span sum = {dim.offset(), dim.offset()};
    for (const Dim::Term& term : dim.terms()) {
      Span all = {term.coefficient, term.coefficient};
      for (const Atom* atom : term.monomial->atoms) all = product(all, of(*atom));
      sum = {sum.low + all.low, sum.high + all.high};
    }
    return sum;
  }

 private:
  Span of(const Atom& atom) const {
    if (!Dim(&atom).depends_on(binder_.symbol)) return {Dim(&atom), Dim(&atom)};
    if (atom.kind == Atom::Variable) return {binder_.begin, binder_.end - 1};
    const Span a = of(atom.lhs);
    const Span b = of(atom.rhs);
    if (atom.kind != Atom::FloorDiv || b.low == b.high)
      return {combine(atom.kind, a.low, b.low), combine(atom.kind, a.high, b.high)};
    return {min(a.low, 0), max(a.high, 0)};
  }

  Span product(const Span& a, const Span& b) const {
    for (const auto& [factor, other] : {std::pair(a, b), std::pair(b, a)}) {
      if (factor.low != factor.high) continue;
      if (facts_.proves_nonnegative(factor.low))
        return {other.low * factor.low, other.high * factor.low};
      if (facts_.proves_nonnegative(-factor.low))
        return {other.high * factor.low, other.low * factor.low};
    }
    const Index corners = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
    return {facts_.simplify(min(min(corners[0], corners[1]), min(corners[2], corners[3]))),
            facts_.simplify(max(max(corners[0], corners[1]), max(corners[2], corners[3])))};
  }

  const Access::Binder& binder_;
  const Facts& facts_;
};

// The least n in [0, high] of which `holds`, given that it holds of `high`.
int64_t least(int64_t high, const std::function<bool(int64_t)>& holds) {
  int64_t low = 0;
  for (int64_t small = 1; small < high; small *= 4) {
    if (holds(small)) high = small;
    if (small < high) low = small + 1;
  }
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (holds(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return high;
}

}  // namespace

void Context::enter(const Statement& statement) {
  if (const Loop* loop = statement.as<Loop>()) {
    binders.push_back({loop->symbol, loop->begin, loop->end});
  } else if (statement.as<Bind>()) {
    const Expr& let = statement.operands[0];
    binders.push_back({let->bound[0], let->dims[0], let->dims[1]});
  } else {
    return;
  }
  facts.assume_in_range(binders.back().symbol, binders.back().begin, binders.back().end);
}

bool Context::proves(const Dim& nonnegative) const {
  return facts.proves_nonnegative(nonnegative) ||
         (!nonnegative.is_polynomial() && loops::isl_proves_nonnegative(facts, nonnegative));
}

Dim Context::most(const Dim& given) const {
  const Dim dim = facts.simplify(given);
  if (dim.is_constant()) return max(dim, 0);
  const bool has_only_sizes = dim.symbols().back().kind == Symbol::Size;
  const int64_t obvious = std::max<int64_t>(facts.interval(dim).high, 0);
  if (has_only_sizes && obvious > kLargestConstantBound) return facts.simplify(max(dim, 0));
  const int64_t high = std::min(obvious, kLargestConstantBound);
  if (dim.is_polynomial() && obvious == high) return high;
  if (obvious == high && !proves(high - 1 - dim)) return high;
  if (obvious == high || proves(high - dim))
    return least(high, [&](int64_t bound) { return proves(bound - dim); });
  return facts.simplify(max(hull_over({dim, dim}, binders, facts).high, 0));
}

Span hull_over(Span span, std::span<const Access::Binder> binders, const Facts& facts) {
  for (const Access::Binder& binder : std::views::reverse(binders)) {
    const Sweeper sweeper(binder, facts);
    span = {sweeper.of(span.low).low, sweeper.of(span.high).high};
  }
  return span;
}

Box touched_box(const std::vector<Access>& accesses, const Facts& facts) {
  Box all;
  for (const Access& access : accesses) {
    Box own;
    for (const Dim& index : access.node->dims) {
      const Span span = hull_over({index, index}, access.binders, facts);
      own.push_back({facts.simplify(span.low), facts.simplify(span.high)});
    }
    all = &access == accesses.data() ? own : hull(all, own, facts);
  }
  return all;
}

Box hull(const Box& a, const Box& b, const Facts& facts) {
  const Context context = {facts};
  const auto extreme = [&](Atom::Kind kind, const Dim& x, const Dim& y) {
    if (context.proves(y - x)) return kind == Atom::Min ? x : y;
    if (context.proves(x - y)) return kind == Atom::Min ? y : x;
    return combine(kind, x, y);
  };
  Box both;
  for (size_t k = 0; k < a.size(); ++k)
    both.push_back(
        {extreme(Atom::Min, a[k].low, b[k].low), extreme(Atom::Max, a[k].high, b[k].high)});
  return both;
}

Box within_shape(Box box, const Shape& shape, const Facts& facts) {
  const Context context = {facts};
  for (size_t k = 0; k < box.size(); ++k) {
    if (!context.proves(box[k].low)) box[k].low = facts.simplify(max(box[k].low, 0));
    if (!context.proves(shape[k] - 1 - box[k].high))
      box[k].high = facts.simplify(min(box[k].high, shape[k] - 1));
  }
  return box;
}

}  // namespace tenon::kernel
