#include "kernel/statement.h"

#include <set>
#include <unordered_set>

namespace tenon::kernel {
namespace {

class AccessFinder {
 public:
  explicit AccessFinder(std::optional<uint64_t> array) : array_(array) {}

  std::vector<Access> found;

  void visit(const Block& block, const Access& around) {
    for (const Statement& statement : block) {
      if (statement.as<Prefetch>()) continue;
      Access inner = around;
      inner.statement = ++statement_count_;
      inner.is_repeated |= statement.as<While>() != nullptr;
      visit_operands(statement, inner);
      inner.is_conditional |= statement.as<If>() || statement.as<While>();
      Access other = inner;
      if (const Loop* loop = statement.as<Loop>()) {
        inner.binders.push_back({loop->symbol, loop->begin, loop->end, loop});
      } else if (const Guard* guard = statement.as<Guard>()) {
        inner.guards = join(inner.guards, guard->nonnegative);
        if (guard->skips_warm_up) inner.warm_ups = join(inner.warm_ups, guard->nonnegative);
        if (guard->nonnegative.size() == 1) other.guards.push_back(negation(guard->nonnegative[0]));
        other.is_conditional |= guard->nonnegative.size() > 1;
      } else if (statement.as<Bind>()) {
        enter(statement.operands[0], inner);
      }
      visit(statement.body, inner);
      visit(statement.otherwise, other);
    }
  }

 private:
  static void enter(const Expr& binder, Access& around) {
    for (size_t i = 0; i < binder->bound.size(); ++i) {
      around.binders.push_back({binder->bound[i], binder->dims[2 * i], binder->dims[2 * i + 1],
                                nullptr, binder->op == Op::Let});
    }
  }

  void visit_operands(const Statement& statement, const Access& around) {
    relevant_.clear();
    seen_.clear();
    for (const Expr& x : in_order(statement.operands)) {
      const auto is_relevant = [&](const Expr& y) { return relevant_.contains(y.get()); };
      if (is_wanted(x) || std::ranges::any_of(x->operands, is_relevant)) relevant_.insert(x.get());
    }
    const size_t places = statement.as<Store>() ? statement.places().size() : 0;
    for (size_t i = places; i < statement.operands.size(); ++i)
      visit(statement.operands[i], around);
    for (size_t i = 0; i < places; ++i) {
      Access write = around;
      for (write.node = statement.operands[i]; write.node->op == Op::Let;) {
        visit(write.node->operands[0], write);
        enter(write.node, write);
        write.node = Expr(write.node->operands[1]);
      }
      write.writes = true;
      if (is_wanted(write.node)) found.push_back(write);
    }
  }

  bool is_wanted(const Expr& x) const { return x->array && (!array_ || x->array->id == array_); }

  // A node that several operands share is one access, in each Fold that has it.
  void visit(const Expr& x, const Access& around, const Node* fold = nullptr) {
    if (!relevant_.contains(x.get()) || !seen_.emplace(x.get(), fold).second) return;
    if (is_wanted(x)) {
      found.push_back(around);
      found.back().node = x;
      found.back().writes = x->op == Op::Whole && x->number == 1;
    }
    const bool is_lazy = x->op == Op::Select && x->is_lazy;
    if (x->bound.empty() && !is_lazy) {
      for (const Expr& operand : x->operands) visit(operand, around, fold);
      return;
    }
    Access inner = around;
    inner.is_conditional |= is_lazy;
    enter(x, inner);
    const bool loops = !is_lazy && x->op != Op::Let;
    for (size_t i = 0; i < x->operands.size(); ++i) {
      visit(x->operands[i], i == 0 && !loops ? around : inner, loops ? x.get() : fold);
    }
  }

  std::optional<uint64_t> array_;
  size_t statement_count_ = 0;
  std::unordered_set<const Node*> relevant_;
  std::set<std::pair<const Node*, const Node*>> seen_;
};

template <typename AnyBlock, typename Visit>
void visit_all(AnyBlock& block, const Visit& visit) {
  for (auto& statement : block) {
    visit(statement);
    visit_all(statement.body, visit);
    visit_all(statement.otherwise, visit);
  }
}

}  // namespace

Shape Allocate::stored_shape() const {
  if (!panels) return extents;
  const auto [axis, width] = *panels;
  return join(join({ceil_div(extents[axis], width)},
                   pick(extents, other_axes(extents.size(), {int(axis)}))),
              {width});
}

Index Allocate::locate(const Index& index) const {
  Index position;
  for (size_t k = 0; k < index.size(); ++k) {
    position.push_back(k == circular_axis ? mod(index[k], extents[k]) : index[k] - origin[k]);
  }
  if (!panels) return position;
  const auto [axis, width] = *panels;
  return join(join({floor_div(position[axis], width)},
                   pick(position, other_axes(index.size(), {int(axis)}))),
              {mod(position[axis], width)});
}

Statement make_store(const Exprs& places, const Exprs& values) {
  return {Store{}, join(places, values)};
}

void for_each(const Block& block, const std::function<void(const Statement&)>& visit) {
  visit_all(block, visit);
}
void for_each(Block& block, const std::function<void(Statement&)>& visit) {
  visit_all(block, visit);
}

Exprs all_operands(const Block& block) {
  Exprs all;
  for_each(block, [&](const Statement& each) {
    all.insert(all.end(), each.operands.begin(), each.operands.end());
  });
  return all;
}

void rewrite(Block& block, const Rule& rule) {
  for_each(block, [&](Statement& each) { each.operands = rewrite(each.operands, rule); });
}

void substitute(Block& block, const Substitution& values) {
  for_each(block, [&](Statement& each) {
    each.operands = substitute(each.operands, values);
    if (Loop* loop = each.as<Loop>()) {
      for (Dim* dim : {&loop->begin, &loop->end, &loop->most}) *dim = substitute(*dim, values);
    } else if (Guard* guard = each.as<Guard>()) {
      guard->nonnegative = substitute(guard->nonnegative, values);
    } else if (Allocate* memory = each.as<Allocate>()) {
      memory->origin = substitute(memory->origin, values);
      memory->extents = substitute(memory->extents, values);
    }
  });
}

std::vector<Dim> Access::domain() const {
  std::vector<Dim> all;
  for (const Binder& binder : binders)
    all.insert(all.end(), {binder.symbol - binder.begin, binder.end - 1 - binder.symbol});
  return join(all, guards);
}

std::vector<Access> find_accesses(const Block& block, std::optional<uint64_t> array) {
  AccessFinder finder(array);
  finder.visit(block, {0});
  return std::move(finder.found);
}

}  // namespace tenon::kernel
