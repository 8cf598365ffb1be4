#include "kernel/reduction.h"

#include <algorithm>
#include <unordered_set>

#include "kernel/access.h"
#include "kernel/arithmetic.h"
#include "kernel/demand.h"
#include "kernel/places.h"

namespace tenon::kernel {
namespace {

Expr parameter(const Type& type, int number) {
  return make_node({.op = Op::Parameter, .type = type, .number = number});
}

Exprs cast_each(const std::vector<Type>& types, Exprs values) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = cast(types[i], values[i]);
  return values;
}

Type sum_type(const Node& node) {
  const Type& value = node.operands[0]->type;
  if (value.is_float()) return Float(std::max(value.bits, 32));
  const Facts facts = facts_from(declared_ranges(node.dims));
  Range count(1, 1);
  for (size_t i = 0; i < node.dims.size(); i += 2) {
    count = count *
            Range(1, std::max<int64_t>(1, facts.interval(node.dims[i + 1] - node.dims[i]).high));
  }
  // No loop gets through more iterations than 64 bits count.
  const int growth = !count.is_known   ? 64
                     : count.high == 1 ? 0
                                       : std::min(64, Range(0, count.high - 1).type().bits);
  return exact_type(value.is_signed(), value.integer_bits() + growth, value.fraction);
}

Exprs make_reduce(Reduction reduction, Exprs values, const std::vector<Axis>& axes,
                  const std::optional<Expr>& condition, const Where& where) {
  Node node = {.op = Op::Reduce, .operands = std::move(values), .location = locate(where)};
  for (const Axis& axis : axes) {
    const SymbolInfo& own = info(symbol_of(axis));
    if (own.role != SymbolInfo::Reduction) fail({}, "{} is not a reduce_axis", own.name);
    const auto binds = [&](const Expr& x) {
      return std::ranges::count(x->bound, symbol_of(axis)) > 0;
    };
    if (std::ranges::count(node.bound, symbol_of(axis)) > 0 ||
        std::ranges::any_of(in_order(node.operands), binds)) {
      fail({}, "{} is reduced over twice, one within the other; make another reduce_axis",
           own.name);
    }
    node.bound.push_back(symbol_of(axis));
    node.dims.insert(node.dims.end(), {own.begin, own.end});
  }
  for (size_t i = 0; i < node.operands.size(); ++i) {
    Expr& value = node.operands[i] = settled(node.operands[i]);
    if (!condition) continue;
    const Expr neutral = reduction.kind == Reduction::Custom ? reduction.identity[i]
                         : reduction.kind == Reduction::Sum  ? 0
                         : reduction.kind == Reduction::Min  ? max_value(value->type)
                                                             : min_value(value->type);
    value = select(*condition, value, cast(value->type, neutral));
  }
  node.reduction = std::make_shared<const Reduction>(std::move(reduction));
  const Expr reduce = infer_reduce(std::move(node));
  Exprs results;
  while (results.size() < reduce->operands.size()) {
    Expr result = pick(reduce, static_cast<int>(results.size()));
    for (const Axis& axis : axes) result = within_bindings(axis.bounds, result);
    results.push_back(result);
  }
  return results;
}

}  // namespace

Exprs Reduction::first_totals() const {
  if (kind == Custom) return cast_each(totals, identity);
  return {kind == Sum   ? cast(totals[0], 0)
          : kind == Min ? max_value(totals[0])
                        : min_value(totals[0])};
}

Exprs Reduction::next_totals(const Exprs& current, const Exprs& values) const {
  if (fuses_product) return {apply(Op::MultiplyAdd, join(values[0]->operands, current))};
  if (kind != Custom) {
    const Op op = kind == Sum ? Op::Add : kind == Min ? Op::Minimum : Op::Maximum;
    return cast_each(totals, {apply(op, {current[0], values[0]})});
  }
  const Exprs arguments = join(current, values);
  return cast_each(totals, rewrite(combined, [&](const Expr&, const Node& node) {
                     return node.op == Op::Parameter ? arguments[node.number] : infer_again(node);
                   }));
}

Expr infer_reduce(Node node) {
  Reduction reduction = *node.reduction;
  reduction.totals.clear();
  for (const Expr& value : node.operands) reduction.totals.push_back(value->type);
  if (reduction.kind == Reduction::Sum) {
    const Expr& value = node.operands[0];
    Type& total = reduction.totals[0] = reduction.declared.value_or(sum_type(node));
    if (total.is_float()) total = Float(std::max(total.bits, 32));
    reduction.fuses_product = value->op == Op::Multiply && total.is_float() && value->type == total;
    // Saturating, or rounding after each step, depends on the order.
    const bool rounds = value->type.is_float() || (value->type.fraction > total.fraction &&
                                                   total.rounding > RoundingMode::Nearest);
    reduction.is_commutative =
        total.is_float() || (total.overflow == OverflowMode::Wrap && !rounds && !total.is_bool());
  }
  node.reduction = std::make_shared<const Reduction>(std::move(reduction));
  return make_node(std::move(node));
}

Expr pick(const Expr& reduce, int number) {
  const Reduction& reduction = *reduce->reduction;
  const Expr& value = reduce->operands[number];
  const Expr total = make_node(
      {.op = Op::Pick, .type = reduction.totals[number], .operands = {reduce}, .number = number});
  // A narrow float is summed in 32 bits, and rounded once.
  const Type wanted = reduction.declared.value_or(value->type);
  return wanted.is_float() && wanted != total->type ? convert(total, wanted) : total;
}

Exprs narrow_sums(const Exprs& roots) {
  const Demands demands = find_demands(roots);
  return rewrite(roots, [&](const Expr& old, const Node& node) -> std::optional<Expr> {
    if (node.op == Op::Reduce && node.reduction->kind == Reduction::Sum) {
      Reduction reduction = *node.reduction;
      Type& total = reduction.totals[0];
      const int bits = demands.at(old.get()) + total.fraction;
      if (total.is_float() || !reduction.is_commutative || bits >= total.bits) return std::nullopt;
      total.bits = std::max(bits, 1);
      Node narrowed = node;
      narrowed.reduction = std::make_shared<const Reduction>(std::move(reduction));
      return make_node(std::move(narrowed));
    }
    if (node.op != Op::Pick || node.operands[0]->reduction->totals[node.number] == node.type)
      return {};
    Node narrowed = node;
    narrowed.type = node.operands[0]->reduction->totals[node.number];
    return cast(node.type, make_node(std::move(narrowed)));
  });
}

Exprs expand_reductions(const Exprs& roots) {
  return rewrite(roots, [](const Expr&, const Node& node) -> std::optional<Expr> {
    if (node.op != Op::Reduce) return std::nullopt;
    Exprs totals;
    for (const Type& type : node.reduction->totals) totals.push_back(parameter(type, 0));
    Node fold = node;
    fold.op = Op::Fold;
    fold.operands = join(join(totals, node.reduction->first_totals()),
                         node.reduction->next_totals(totals, node.operands));
    return make_node(std::move(fold));
  });
}

std::optional<Expr> main_reduction(const Exprs& values, const std::vector<Symbol>& axes) {
  const auto is_fixed = [](const Dim& end) {
    return end.is_constant() || end.symbols().back().kind == Symbol::Size;
  };
  std::unordered_set<const Node*> seen;
  for (Exprs pending(values.rbegin(), values.rend()); !pending.empty();) {
    Expr x = pending.back();
    pending.pop_back();
    if (!x->is_risky && x->op != Op::Reduce) continue;
    if (x->op == Op::Reduce && !x->bound.empty() && (axes.empty() || x->bound == axes) &&
        std::ranges::all_of(x->dims, is_fixed))
      return x;
    if (x->op == Op::Reduce || !seen.insert(x.get()).second) continue;
    const bool is_conditional = x->op == Op::Let || (x->op == Op::Select && x->is_lazy);
    pending.insert(pending.end(), is_conditional ? x->operands.rend() - 1 : x->operands.rbegin(),
                   x->operands.rend());
  }
  return std::nullopt;
}

Axis reduce_axis(const Expr& begin, const Expr& end, const std::string& name, const Where& where) {
  return located(where, [&] {
    Exprs bindings;
    const Dim first = as_bound(begin, bindings);
    const Dim last = as_bound(end, bindings);
    if ((last - first).constant().value_or(0) < 0)
      fail({}, "{} has the extent {}", name, (last - first).offset());
    Axis axis = axis_of(declare_counter(name, SymbolInfo::Reduction, first, last, locate(where)));
    axis.bounds = bindings;
    return axis;
  });
}

Axis reduce_axis(const Expr& extent, const std::string& name, const Where& where) {
  return reduce_axis(0, extent, name, where);
}

Expr sum(const Expr& x, const std::vector<Axis>& axes, const std::optional<Expr>& condition,
         const std::optional<Type>& dtype, const Where& where) {
  return located(where, [&] {
    return make_reduce({Reduction::Sum, {}, dtype}, {x}, axes, condition, where)[0];
  });
}

Expr min(const Expr& x, const std::vector<Axis>& axes, const std::optional<Expr>& condition,
         const Where& where) {
  return located(where,
                 [&] { return make_reduce({Reduction::Min}, {x}, axes, condition, where)[0]; });
}

Expr max(const Expr& x, const std::vector<Axis>& axes, const std::optional<Expr>& condition,
         const Where& where) {
  return located(where,
                 [&] { return make_reduce({Reduction::Max}, {x}, axes, condition, where)[0]; });
}

Exprs reduce(const Reducer& reducer, const Exprs& values, const std::vector<Axis>& axes,
             const std::optional<Expr>& condition, const Where& where) {
  return located(where, [&] {
    Reduction reduction = {.kind = Reduction::Custom,
                           .is_commutative = reducer.is_commutative,
                           .identity = reducer.identity};
    Exprs& all = reduction.parameters;
    for (const Expr& value : join(values, values))
      all.push_back(parameter(value->type, static_cast<int>(all.size())));
    const auto middle = all.begin() + std::ssize(values);
    reduction.combined = reducer.combine({all.begin(), middle}, {middle, all.end()});
    if (values.empty() || reduction.combined.size() != values.size() ||
        reduction.identity.size() != values.size()) {
      fail({}, "a reducer of {} values combines them into {}, and has {} in its identity",
           values.size(), reduction.combined.size(), reduction.identity.size());
    }
    for (const Expr& x : in_order(join(reduction.combined, reduction.identity))) {
      if (x->array || x->is_risky || !x->free.empty())
        fail({}, "a reducer may use only its arguments and constants");
    }
    return make_reduce(std::move(reduction), values, axes, condition, where);
  });
}

}  // namespace tenon::kernel
