#include "kernel/bounds_check.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "kernel/access.h"
#include "kernel/text.h"
#include "loops/hoisting.h"
#include "loops/integer_sets.h"

namespace tenon::kernel {
namespace {

// Nodes to visit in one expression. Shared ones can have exponentially many paths to them.
constexpr int kVisitBudget = 20'000;
// Each axis doubles the corners of a domain.
constexpr size_t kMostCornerAxes = 8;

// What is known on the way to a node.
struct Path {
  std::vector<Dim> conditions;
  bool is_exact = true;  // there are no others

  Path given(const Expr& condition, bool is_true) const {
    if (condition->op == Op::Not) return given(condition->operands[0], !is_true);
    if (condition->op == (is_true ? Op::And : Op::Or)) {
      return given(condition->operands[0], is_true).given(condition->operands[1], is_true);
    }
    if (condition->op != Op::Holds) return {conditions, false};
    const Dim& dim = condition->dims[0];
    return {join(conditions, conjuncts(is_true ? dim : negation(dim))), is_exact};
  }
};

// Visits each unproved Load on each path to it. Returns false if the budget or `visit` says to
// stop.
bool walk(const Node& node, const Path& path,
          const std::function<bool(const Node&, const Path&)>& visit, std::set<const Node*>& seen,
          int& budget) {
  if (!node.is_unproved || !seen.insert(&node).second) return true;
  if (--budget < 0) return false;
  if (node.op == Op::Load) return visit(node, path);
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const Node& operand = *node.operands[i].get();
    std::set<const Node*> on_this_side;
    const bool is_side = node.op == Op::Select && i > 0 && !seen.contains(&operand);
    if (!walk(operand, is_side ? path.given(node.operands[0], i == 1) : path, visit,
              is_side ? on_this_side : seen, budget))
      return false;
  }
  return true;
}

bool walk(const Node& node, const Path& path,
          const std::function<bool(const Node&, const Path&)>& visit) {
  std::set<const Node*> seen;
  int budget = kVisitBudget;
  return walk(node, path, visit, seen, budget);
}

std::vector<Dim> domain_of(const Dim& goal, const std::vector<Dim>& conditions) {
  return join(declared_ranges(join(conditions, {goal})), conditions);
}

bool is_proved(const Dim& goal, const std::vector<Dim>& conditions) {
  const std::vector<Dim> domain = domain_of(goal, conditions);
  const auto is_false = [](const Dim& dim) { return dim.constant().value_or(0) < 0; };
  return facts_from(domain).proves_nonnegative(goal) || std::ranges::any_of(domain, is_false) ||
         loops::isl_proves_empty(join(domain, {negation(goal)}));
}

std::vector<Dim> goals_of(const Node& load, size_t axis) {
  return {load.dims[axis], load.array->shape[axis] - 1 - load.dims[axis]};
}

[[noreturn]] void refuse(const Node& load, const loops::Point& point) {
  Substitution values;
  std::string example;
  for (const Symbol symbol : reached_symbols(join(load.dims, load.array->shape))) {
    const Dim value =
        point.contains(symbol) ? point.at(symbol) : substitute(info(symbol).begin, values);
    values[symbol] = value;
    example +=
        fmt::format("{}{} = {}", example.empty() ? "with " : ", ", info(symbol).name, spell(value));
  }
  fail(load.location, "{}{} is out of bounds: {}{}it is {}{}, and the shape is {}",
       load.array->name, spell(load.dims), example, example.empty() ? "" : ", ", load.array->name,
       spell(substitute(load.dims, values)), spell(substitute(load.array->shape, values)));
}

class Settler {
 public:
  explicit Settler(std::vector<Requirement>& requirements) : requirements_(requirements) {}

  void settle(Block& block, const Path& path) {
    for (Statement& statement : block) {
      settle(statement.operands, path);
      if (statement.as<If>() || statement.as<While>()) {
        settle(statement.body, path.given(statement.operands[0], true));
        settle(statement.otherwise, path.given(statement.operands[0], false));
      } else {
        settle(statement.body, path);
      }
    }
  }

 private:
  void settle(Exprs& roots, const Path& path) {
    std::set<std::pair<const Node*, size_t>> doubtful;
    bool is_complete = true;
    for (const Expr& root : roots) {
      is_complete &= walk(*root.get(), path, [&](const Node& load, const Path& there) {
        for (size_t axis = 0; axis < load.dims.size(); ++axis) {
          for (const Dim& goal : goals_of(load, axis)) {
            if (!is_proved(goal, there.conditions) && !require(load, axis, goal, there))
              doubtful.emplace(&load, axis);
          }
        }
        return true;
      });
    }
    roots = rewrite(roots, [&](const Expr& old, const Node& node) -> std::optional<Expr> {
      if (node.op != Op::Load || !node.is_unproved) return std::nullopt;
      Node checked = node;
      Exprs bindings;
      for (size_t axis = 0; axis < node.dims.size(); ++axis) {
        if (is_complete && !doubtful.contains({old.get(), axis})) continue;
        checked.dims[axis] =
            as_checked_index(expr_of(node.dims[axis]), *node.array, axis, node.location, bindings);
      }
      return within_bindings(bindings, make_node(std::move(checked)));
    });
  }

  // Returns whether a requirement on the sizes now settles the goal.
  bool require(const Node& load, size_t axis, const Dim& goal, const Path& path) {
    std::vector<Symbol> sizes = reached_symbols(join(path.conditions, {goal}));
    const auto is_data = [](Symbol symbol) { return info(symbol).role == SymbolInfo::Data; };
    if (!path.is_exact || std::ranges::any_of(sizes, is_data)) return false;
    std::erase_if(sizes, [](Symbol symbol) { return symbol.kind != Symbol::Size; });
    const std::vector<Dim> domain = domain_of(goal, path.conditions);
    const std::vector<Dim> faults = join(domain, {negation(goal)});
    if (sizes.empty() || loops::isl_proves_subset(domain, faults, sizes)) {
      if (const auto point = loops::isl_find_point(faults)) refuse(load, *point);
    }
    if (!path.conditions.empty()) return false;

    const Facts of_sizes = facts_from(declared_ranges({sizes.begin(), sizes.end()}));
    std::vector<Dim> ends = {goal};
    const std::vector<Symbol> symbols = reached_symbols({goal});
    if (sizes.empty() && symbols.size() <= kMostCornerAxes)
      refuse_at_a_corner(load, goal, symbols, {});
    for (const Symbol symbol : std::views::reverse(symbols)) {
      if (symbol.kind == Symbol::Size) break;
      auto whole =
          loops::for_whole_range(ends, symbol, info(symbol).begin, info(symbol).end, of_sizes);
      if (!whole || whole->size() > 2 * kMostCornerAxes) return false;
      ends = of_sizes.simplify(*whole);
    }

    for (const Dim& end : ends) add_requirement(load, axis, end);
    return true;
  }

  // Products of axes are beyond isl.
  static void refuse_at_a_corner(const Node& load, const Dim& goal, std::span<const Symbol> symbols,
                                 loops::Point point) {
    const Substitution values(point.begin(), point.end());
    if (symbols.empty()) {
      if (substitute(goal, values).offset() < 0) refuse(load, point);
      return;
    }
    const SymbolInfo& own = info(symbols[0]);
    if (substitute(own.end - own.begin, values).offset() <= 0) return;
    for (const Dim& end : {own.begin, own.end - 1}) {
      point[symbols[0]] = substitute(end, values).offset();
      refuse_at_a_corner(load, goal, symbols.subspan(1), point);
    }
  }

  void add_requirement(const Node& load, size_t axis, const Dim& nonnegative) {
    Requirement requirement = {
        nonnegative, fmt::format("{}: {}{} would be outside axis {}", to_string(load.location),
                                 load.array->name, spell(load.dims), axis)};
    for (const Symbol size : nonnegative.symbols()) {
      requirement.message +=
          fmt::format("{} {} = {{{}}}", requirement.details.empty() ? ", with" : " and",
                      info(size).name, requirement.details.size());
      requirement.details.emplace_back(size);
    }
    if (nonnegative.constant().value_or(-1) < 0) requirements_.push_back(std::move(requirement));
  }

  std::vector<Requirement>& requirements_;
};

}  // namespace

bool is_in_bounds(const Node& load, const std::vector<Dim>& conditions) {
  for (size_t axis = 0; axis < load.dims.size(); ++axis) {
    for (const Dim& goal : goals_of(load, axis)) {
      if (!is_proved(goal, conditions)) return false;
    }
  }
  return true;
}

void examine_select(Node& select) {
  for (const Expr& side : std::span(select.operands).subspan(1))
    select.is_lazy |= side->is_unproved || side->is_risky;
  select.is_unproved = true;
  select.is_unproved = !walk(select, {}, [](const Node& load, const Path& path) {
    return is_in_bounds(load, path.conditions);
  });
}

void settle_accesses(Block& block, std::vector<Requirement>& requirements) {
  Settler(requirements).settle(block, {});
}

}  // namespace tenon::kernel
