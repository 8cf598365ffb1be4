// The primitives that add a stage or remove one.

#include <algorithm>

#include "kernel/reduction.h"
#include "kernel/schedule/band.h"
#include "kernel/schedule/steps.h"

namespace tenon::kernel {
namespace {

void rewrite(StagePlan& stage, const Rule& rule) {
  stage.values = rewrite(stage.values, rule);
  rewrite(stage.body, rule);
}

Index index_of(const std::vector<Symbol>& axes) { return {axes.begin(), axes.end()}; }

// New symbols for these, in order. Later ranges may mention earlier symbols.
std::vector<Symbol> redeclare(const std::vector<Symbol>& symbols, Substitution& renamed) {
  std::vector<Symbol> fresh;
  for (const Symbol symbol : symbols) {
    SymbolInfo own = info(symbol);
    own.begin = substitute(own.begin, renamed);
    own.end = substitute(own.end, renamed);
    renamed[symbol] = fresh.emplace_back(declare(std::move(own)));
  }
  return fresh;
}

// The stage's values at an index. What they bind is renamed, so that it captures nothing there.
Exprs values_at(const StagePlan& stage, const Index& index) {
  std::set<Symbol> bound;
  for (const Expr& x : in_order(stage.values)) bound.insert(x->bound.begin(), x->bound.end());
  Substitution values;
  redeclare({bound.begin(), bound.end()}, values);
  for (size_t k = 0; k < index.size(); ++k) values[stage.axes[k]] = index[k];
  return substitute(stage.values, values);
}

StagePlan& insert_stage(Plan& plan, size_t position, Definition definition) {
  for (const ArrayRef& result : definition.results) plan.add_array(result);
  definition.name = plan.names.at(definition.results[0]->id);
  return *plan.stages.emplace(plan.stages.begin() + static_cast<std::ptrdiff_t>(position),
                              definition);
}

StagePlan& add_cache(Plan& plan, const ArrayRef& array, const std::vector<std::string>& readers,
                     const std::string& name) {
  const ArrayRef cache = make_array(name, array->type, array->shape);
  size_t position = plan.stages.size();
  for (const std::string& reader : readers) {
    StagePlan& stage = plan.stage(reader);
    if (!stage.reads(array->id))
      fail({}, "{} does not read {}, or it writes it too", stage.name, plan.names.at(array->id));
    position = std::min(position, plan.position_of(reader));
    rewrite(stage, [&](const Expr&, const Node& node) -> std::optional<Expr> {
      if (!node.array || node.array->id != array->id) return std::nullopt;
      Node cached = node;
      cached.array = cache;
      return make_node(std::move(cached));
    });
  }
  if (readers.empty()) fail({}, "there is no reader");
  Definition copy = copy_definition(cache, array, nullptr);
  copy.location = plan.stages[position].location;
  return insert_stage(plan, position, std::move(copy));
}

void require_unattached(Plan& plan, const StagePlan& stage,
                        const std::function<bool(Symbol)>& goes) {
  for (const Level* level : levels_in(plan, stage.name)) {
    if (goes(level->axis))
      fail({}, "a tensor is computed or stored at loop {} of {}", stage.loop(level->axis).name,
           stage.name);
  }
}

bool reduces(const Relation& relation) {
  const auto* split = std::get_if<Split>(&relation);
  return split != nullptr ? split->reduces
                          : info(std::get<Fuse>(relation).fused).role == SymbolInfo::Reduction;
}

// The stage keeps its other loops as they are.
void replace_reduction(Plan& plan, StagePlan& stage, Exprs values,
                       const std::vector<Symbol>& axes) {
  require_unattached(plan, stage, [&](Symbol axis) { return stage.loop(axis).reduces; });
  std::erase_if(stage.loops, [](const PlannedLoop& loop) { return loop.reduces; });
  std::erase_if(stage.relations, reduces);
  stage.values = std::move(values);
  stage.reduce_axes = axes;
  stage.constraints.clear();
  stage.bands = {join(stage.axes, axes)};
  for (const Symbol axis : axes)
    stage.loops.push_back({axis, stage.unused_loop_name(info(axis).name), true});
}

Expr reduce_over(const Expr& model, const std::vector<Symbol>& axes, Exprs values,
                 Reduction reduction) {
  Node node = {
      .op = Op::Reduce, .operands = std::move(values), .bound = axes, .location = model->location};
  for (const Symbol axis : axes)
    node.dims.insert(node.dims.end(), {info(axis).begin, info(axis).end});
  node.reduction = std::make_shared<const Reduction>(std::move(reduction));
  return make_node(std::move(node));
}

}  // namespace

Made compute_inline(Plan& plan, Words& words) {
  const size_t position = plan.position_of(words.text());
  const StagePlan stage = plan.stages[position];
  require_movable(stage, plan);
  require_unattached(plan, stage, [](Symbol) { return true; });
  if (!stage.constraints.empty())
    fail({}, "{} holds partial totals, the last of them cut short", stage.name);
  for (const ArrayRef& result : stage.results) {
    if (plan.streams.contains(result->id) || plan.partitions.contains(result->id))
      fail({}, "{} is a stream, or is partitioned", stage.name);
    plan.inlined.insert(plan.names.at(result->id));
  }
  plan.inlined.insert(stage.name);
  plan.stages.erase(plan.stages.begin() + static_cast<std::ptrdiff_t>(position));
  for (StagePlan& reader : std::span(plan.stages).subspan(position)) {
    std::map<std::string, Exprs> by_index;
    rewrite(reader, [&](const Expr&, const Node& node) -> std::optional<Expr> {
      if (!node.array || !stage.writes(node.array->id)) return std::nullopt;
      if (node.op == Op::Whole)
        fail({}, "{} passes all of {} to a host function", reader.name, stage.name);
      Exprs& values = by_index[tenon::to_string(node.dims)];
      if (values.empty()) values = values_at(stage, node.dims);
      return values[std::ranges::find(stage.results, node.array->id, &Array::id) -
                    stage.results.begin()];
    });
    // So the reader of a reduction becomes its epilogue.
    const std::optional<Expr> adopted =
        reader.reduce_axes.empty() && !by_index.empty() && !reader.is_reuse_buffer
            ? main_reduction(reader.values)
            : std::nullopt;
    if (adopted) replace_reduction(plan, reader, reader.values, (*adopted)->bound);
  }
  return {};
}

Made cache_read(Plan& plan, Words& words) {
  const ArrayRef array = plan.array(words.text());
  std::vector<std::string> readers;
  while (words.has_more()) readers.push_back(words.text());
  return {add_cache(plan, array, readers, plan.names.at(array->id) + "_cache").name};
}

Made reuse_at(Plan& plan, Words& words) {
  const ArrayRef array = plan.array(words.text());
  StagePlan& consumer = plan.stage(words.text());
  if (consumer.is_reuse_buffer)
    fail({}, "{} is a reuse buffer, whose loops are those of its reader", consumer.name);
  const Level level = {consumer.name, consumer.loop(words.text()).axis};
  const std::string& name = words.text();
  StagePlan& buffer = add_cache(plan, array, {level.stage},
                                name.empty() ? plan.names.at(array->id) + "_reuse" : name);
  buffer.is_reuse_buffer = true;
  buffer.compute_at = level;
  return {buffer.name};
}

Made cache_write(Plan& plan, Words& words) {
  const size_t position = plan.position_of(words.text());
  StagePlan& stage = plan.stages[position];
  if (stage.kind == Definition::Program || stage.is_reuse_buffer)
    fail({}, "{} is not a compute", stage.name);
  if (std::ranges::any_of(stage.relations, reduces))
    fail({}, "the reduction loops of {} have been split or fused; cache_write comes first",
         stage.name);
  Definition cache = stage;
  cache.is_seed = false;
  Substitution renamed;
  cache.axes = redeclare(stage.axes, renamed);
  cache.values = substitute(stage.values, renamed);
  const std::vector<Dim> constraints = substitute(stage.constraints, renamed);
  Exprs copies;
  for (ArrayRef& result : cache.results) {
    result = make_array(plan.names.at(result->id) + "_cache", result->type, result->shape);
    copies.push_back(load(result, index_of(stage.axes)));
  }
  const std::vector<Symbol> reduce_axes = stage.reduce_axes;
  replace_reduction(plan, stage, copies, {});
  stage.has_fixed_types = true;
  StagePlan& added = insert_stage(plan, position, std::move(cache));
  replace_reduction(plan, added, added.values, reduce_axes);
  added.constraints = constraints;
  added.has_fixed_types = true;
  return {added.name};
}

Made rfactor(Plan& plan, Words& words) {
  const size_t position = plan.position_of(words.text());
  StagePlan& stage = plan.stages[position];
  const PlannedLoop factored = stage.loop(words.text());
  const auto rank = std::ssize(stage.axes);
  const int64_t place = (words.number("the position", -rank - 1, rank) + rank + 1) % (rank + 1);
  if (!factored.reduces) fail({}, "{} is not a loop of a reduction", factored.name);
  const Exprs values = narrow_sums(stage.values);
  const Expr reduce = main_reduction(values, stage.reduce_axes).value();
  Reduction reduction = *reduce->reduction;
  if (!reduction.is_commutative)
    fail({}, "the reduction is not commutative, or its total saturates or rounds at each step");

  // The partial totals: the factored loop is an axis, and the other reduction loops remain.
  const Dim count = max(info(factored.axis).end - info(factored.axis).begin, 0);
  const Dim extent = plan.facts().simplify(count);
  const Symbol part = declare_counter(factored.name, SymbolInfo::Counter, 0, extent);
  Substitution counters;
  std::vector<Symbol> remaining;
  for (const PlannedLoop& loop : stage.loops) {
    if (loop.reduces)
      counters[loop.axis] =
          loop.axis == factored.axis ? part + info(loop.axis).begin : Dim(loop.axis);
    if (loop.reduces && loop.axis != factored.axis) remaining.push_back(loop.axis);
  }
  if (remaining.empty()) remaining.push_back(declare_counter("once", SymbolInfo::Reduction, 0, 1));
  const BandShape band =
      shape_band(stage.relations, declared_spans(stage.reduce_axes), counters, plan.facts());
  Substitution renamed = band.values;
  Definition partial = {.kind = Definition::Compute,
                        .axes = redeclare(stage.axes, renamed),
                        .location = stage.location};
  partial.axes.insert(partial.axes.begin() + place, part);
  std::vector<Dim> constraints = substitute(stage.constraints, renamed);
  for (const BandShape::Constraint& constraint : band.constraints)
    constraints.push_back(constraint.nonnegative);
  const Expr first =
      reduce_over(reduce, remaining, substitute(reduce->operands, renamed), reduction);

  const Symbol across = declare_counter(factored.name, SymbolInfo::Reduction, 0, extent);
  Shape shape = stage.results[0]->shape;
  shape.insert(shape.begin() + place, extent);
  Index index = index_of(stage.axes);
  index.insert(index.begin() + place, across);
  Exprs parts;
  for (const Type& type : reduction.totals) {
    partial.values.push_back(make_node({.op = Op::Pick,
                                        .type = type,
                                        .operands = {first},
                                        .number = static_cast<int>(parts.size())}));
    partial.results.push_back(make_array(stage.name + "_partial", type, shape));
    parts.push_back(load(partial.results.back(), index));
  }
  reduction.fuses_product = false;
  const Expr second = reduce_over(reduce, {across}, parts, reduction);
  replace_reduction(plan, stage,
                    rewrite(values,
                            [&](const Expr& old, const Node&) {
                              return old.get() == reduce.get() ? std::optional(second)
                                                               : std::nullopt;
                            }),
                    {across});
  stage.has_fixed_types = true;
  StagePlan& added = insert_stage(plan, position, std::move(partial));
  added.constraints = constraints;
  added.has_fixed_types = true;
  return {added.name};
}

}  // namespace tenon::kernel
