#include "loops/integer_sets.h"

#include <isl/aff.h>
#include <isl/ctx.h>
#include <isl/id.h>
#include <isl/ilp.h>
#include <isl/options.h>
#include <isl/point.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

#include <algorithm>
#include <memory>
#include <set>
#include <unordered_set>
#include <utility>

namespace tenon::loops {
namespace {

// isl counts allocations and pivots. This many take some tens of milliseconds.
constexpr unsigned long kOperationQuota = 400'000;
// Giving up on a schedule refuses it, where the prover would only add a check.
constexpr unsigned long kScheduleQuota = 10 * kOperationQuota;

// Each minimum or maximum doubles the cases, so a larger Dim could only use up the quota.
constexpr int64_t kMaxComplexity = 200;

bool is_too_complex(const Dim& dim) { return dim.complexity() > kMaxComplexity; }

// The facts that share a symbol with the goal, directly or through each other. The near ones leave
// out the entry checks that would bring in further sizes.
std::vector<Dim> relevant_facts(const Facts& facts, const Dim& goal, bool only_near) {
  std::set<Symbol> symbols;
  const auto reach = [&](const Dim& dim) {
    for (Symbol symbol : dim.symbols()) symbols.insert(symbol);
  };
  reach(goal);
  std::vector<Dim> relevant;
  std::vector<Dim> others = facts.inequalities();
  std::erase_if(others, is_too_complex);
  if (goal.is_constant()) return others;  // only a contradiction can prove it
  const auto take_if_relevant = [&](const Dim& fact) {
    const std::vector<Symbol> own = fact.symbols();
    const auto is_reached = [&](Symbol symbol) { return symbols.contains(symbol); };
    if (std::ranges::none_of(own, is_reached)) return false;
    if (only_near && own.back().kind == Symbol::Size && !std::ranges::all_of(own, is_reached))
      return false;
    reach(fact);
    relevant.push_back(fact);
    return true;
  };
  while (std::erase_if(others, take_if_relevant) > 0) {
  }
  return relevant;
}

using Context = std::unique_ptr<isl_ctx, decltype(&isl_ctx_free)>;

Context make_context(unsigned long quota) {
  Context context(isl_ctx_alloc(), isl_ctx_free);
  isl_options_set_on_error(context.get(), ISL_ON_ERROR_CONTINUE);
  isl_ctx_set_max_operations(context.get(), quota);
  return context;
}

Facts facts_of(const std::vector<Dim>& nonnegative) {
  Facts facts;
  for (const Dim& dim : nonnegative) facts.assume_nonnegative(dim);
  return facts;
}

// The integer points that satisfy some inequalities. Once the quota runs out every isl function
// frees its arguments and returns null, so only the final answer needs checking.
class Points {
 public:
  Points(const Context& context, const Facts& facts)
      : facts_(facts), context_(context), set_(universe()) {}
  Points(const Context& context, const Facts& facts, const std::vector<Dim>& nonnegative)
      : Points(context, facts) {
    for (const Dim& dim : nonnegative) require_nonnegative(dim);
  }
  Points(const Points&) = delete;
  ~Points() { isl_set_free(set_); }

  void require_nonnegative(const Dim& dim) {
    pending_.push_back(dim);
    while (!pending_.empty()) {
      const Dim next = pending_.back();
      pending_.pop_back();
      set_ = isl_set_intersect(set_, isl_pw_aff_nonneg_set(translate(next)));
    }
  }

  bool is_empty() const { return isl_set_is_empty(set_) == isl_bool_true; }
  bool is_within(const Points& other) const {
    return isl_set_is_subset(set_, other.set_) == isl_bool_true;
  }

  // Whether no unknown stands for a product or a quotient.
  bool is_exact() const { return unknowns_.empty(); }

  void forget_all_but(const std::vector<Symbol>& kept) {
    for (int position = isl_set_dim(set_, isl_dim_param); position-- > 0;) {
      const std::string name = isl_set_get_dim_name(set_, isl_dim_param, position);
      if (std::ranges::any_of(kept, [&](Symbol each) { return to_string(each) == name; })) continue;
      set_ = isl_set_project_out(set_, isl_dim_param, position, 1);
      if (set_ == nullptr) return;
    }
  }

  // Keeps only the points at which the symbol is least, or else any one value of it.
  std::optional<int64_t> settle(Symbol symbol) {
    const int position = isl_set_find_dim_by_name(set_, isl_dim_param, to_string(symbol).c_str());
    if (position < 0) return std::nullopt;
    const int count = isl_set_dim(set_, isl_dim_param);
    isl_set* plain = isl_set_move_dims(isl_set_from_params(isl_set_copy(set_)), isl_dim_set, 0,
                                       isl_dim_param, 0, count);
    isl_val* value = isl_set_dim_min_val(isl_set_copy(plain), position);
    if (isl_val_is_int(value) != isl_bool_true) {
      isl_point* point = isl_set_sample_point(isl_set_copy(plain));
      isl_val_free(
          std::exchange(value, isl_point_get_coordinate_val(point, isl_dim_set, position)));
      isl_point_free(point);
    }
    isl_set_free(plain);
    const bool is_found = isl_val_is_int(value) == isl_bool_true;
    const int64_t least = is_found ? isl_val_get_num_si(value) : 0;
    set_ = isl_set_fix_val(set_, isl_dim_param, position, value);
    return is_found ? std::optional(least) : std::nullopt;
  }

 private:
  isl_set* universe() const { return isl_set_universe(isl_space_params_alloc(context_.get(), 0)); }
  isl_val* number(int64_t value) const { return isl_val_int_from_si(context_.get(), value); }

  isl_pw_aff* translate(const Dim& dim) {
    isl_pw_aff* sum = isl_pw_aff_val_on_domain(universe(), number(dim.offset()));
    for (const Dim::Term& term : dim.terms()) {
      sum = isl_pw_aff_add(
          sum, isl_pw_aff_scale_val(translate(term.monomial), number(term.coefficient)));
    }
    return sum;
  }

  isl_pw_aff* translate(const Monomial* monomial) {
    if (monomial->atoms.size() > 1) return unknown(monomial);
    const Atom& atom = *monomial->atoms[0];
    if (atom.kind == Atom::Min || atom.kind == Atom::Max) {
      isl_pw_aff* lhs = translate(atom.lhs);
      return (atom.kind == Atom::Min ? isl_pw_aff_min : isl_pw_aff_max)(lhs, translate(atom.rhs));
    }
    if (atom.kind == Atom::Variable || !atom.rhs.is_constant()) return unknown(monomial);
    return isl_pw_aff_floor(
        isl_pw_aff_scale_down_val(translate(atom.lhs), number(atom.rhs.offset())));
  }

  isl_pw_aff* unknown(const Monomial* monomial) {
    const Dim value(Dim::Term{1, monomial});
    if (!value.symbol() && unknowns_.insert(value).second) describe(monomial);
    isl_id* id = isl_id_alloc(context_.get(), to_string(value).c_str(), nullptr);
    return id == nullptr ? nullptr : isl_pw_aff_param_on_domain_id(universe(), id);
  }

  // Queues what is known of a term that is not affine.
  void describe(const Monomial* monomial) {
    const Dim value(Dim::Term{1, monomial});

    if (facts_.proves_nonnegative(value)) pending_.push_back(value);
    const Atom& atom = *monomial->atoms[0];
    if (monomial->atoms.size() == 1 && facts_.proves_at_most(1, atom.rhs)) {
      const Dim remainder = atom.lhs - atom.rhs * value;
      pending_.push_back(remainder);
      pending_.push_back(atom.rhs - 1 - remainder);
    }
  }

  const Facts& facts_;
  const Context& context_;
  isl_set* set_;
  std::unordered_set<Dim> unknowns_;
  std::vector<Dim> pending_;
};

}  // namespace

bool isl_proves_nonnegative(const Facts& facts, const Dim& goal) {
  if (is_too_complex(goal)) return false;
  const auto follows_from = [&](const std::vector<Dim>& relevant) {
    return Points(make_context(kOperationQuota), facts, join({-goal - 1}, relevant)).is_empty();
  };
  const std::vector<Dim> near = relevant_facts(facts, goal, true);
  if (follows_from(near)) return true;
  const std::vector<Dim> all = relevant_facts(facts, goal, false);
  return all.size() > near.size() && follows_from(all);
}

bool isl_proves_empty(const std::vector<Dim>& nonnegative) {
  std::vector<Dim> manageable = nonnegative;
  std::erase_if(manageable, is_too_complex);
  return Points(make_context(kScheduleQuota), facts_of(manageable), manageable).is_empty();
}

std::optional<Point> isl_find_point(const std::vector<Dim>& nonnegative) {
  if (std::ranges::any_of(nonnegative, is_too_complex)) return std::nullopt;
  const Context context = make_context(kScheduleQuota);
  const Facts facts = facts_of(nonnegative);
  Points points(context, facts, nonnegative);
  Point point;
  for (const Dim& dim : nonnegative) {
    for (const Symbol symbol : dim.symbols()) point[symbol] = 0;
  }
  for (auto& [symbol, value] : point) value = points.settle(symbol).value_or(0);
  // An unknown may have been given a value that its operands do not make.
  const auto holds = [&](const Dim& dim) {
    return dim.evaluate([&](Symbol symbol) { return point.at(symbol); }) >= 0;
  };
  return std::ranges::all_of(nonnegative, holds) ? std::optional(point) : std::nullopt;
}

bool isl_proves_subset(const std::vector<Dim>& part, const std::vector<Dim>& whole,
                       const std::vector<Symbol>& kept) {
  if (std::ranges::any_of(join(part, whole), is_too_complex)) return false;
  const Context context = make_context(kScheduleQuota);
  const Facts none;
  Points inner(context, none, part);
  Points outer(context, none, whole);
  inner.forget_all_but(kept);
  outer.forget_all_but(kept);
  return outer.is_exact() && inner.is_within(outer);
}

}  // namespace tenon::loops
