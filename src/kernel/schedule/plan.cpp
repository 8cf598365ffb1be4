#include "kernel/schedule/plan.h"

#include <algorithm>
#include <ranges>

#include "kernel/reduction.h"
#include "kernel/text.h"

namespace tenon::kernel {
namespace {

void add_bands(StagePlan& stage, const Block& block) {
  for (const Statement& statement : block) {
    const Statement* last = &statement;
    if (statement.as<Loop>()) {
      stage.bands.emplace_back();
      for (const Statement* each : band_at(statement))
        stage.bands.back().push_back((last = each)->as<Loop>()->symbol);
    }
    add_bands(stage, last->body);
    add_bands(stage, last->otherwise);
  }
}

// In the order in which they were made.
std::vector<DefinitionRef> definitions_behind(Exprs pending) {
  std::map<uint64_t, DefinitionRef> found;
  while (!pending.empty()) {
    for (const Expr& x : in_order(std::exchange(pending, {}))) {
      if (x->source && found.emplace(x->source->order, x->source).second)
        pending = join(std::move(pending), x->source->operands());
    }
  }
  std::vector<DefinitionRef> ordered;
  for (const auto& [order, definition] : found) ordered.push_back(definition);
  return ordered;
}

// A placeholder that has been stored to is still passed as it first was.
Expr as_input(const Expr& given) {
  if (given->op == Op::Index && given->dims[0].symbol() && given->free[0].kind == Symbol::Size)
    return given;
  if (given->op != Op::Whole)
    fail({}, "an input is {}, expected a placeholder or a var", to_string(given));
  const std::shared_ptr<TensorState> handle = given->array->handle.lock();
  Expr first = handle ? whole(handle->first_array, handle->first_source) : given;
  if (first->source && first->source->kind == Definition::Input) return first;
  fail({}, "the input {} is not a placeholder", given->array->name);
}

}  // namespace

std::vector<const Statement*> band_at(const Statement& loop) {
  std::vector<const Statement*> band = {&loop};
  while (band.back()->body.size() == 1) {
    const Loop* inner = band.back()->body[0].as<Loop>();
    const auto bounds_it = [&](const Statement* outer) {
      const Symbol symbol = outer->as<Loop>()->symbol;
      return inner->begin.depends_on(symbol) || inner->end.depends_on(symbol);
    };
    if (inner == nullptr || std::ranges::any_of(band, bounds_it)) break;
    band.push_back(band.back()->body.data());
  }
  return band;
}

StagePlan::StagePlan(const Definition& definition) : Definition(definition) {
  if (const std::optional<Expr> main = main_reduction(values)) reduce_axes = (*main)->bound;
  if (kind == Compute) bands = {join(axes, reduce_axes)};
  add_bands(*this, body);
  for (int band = 0; band < std::ssize(bands); ++band) {
    for (const Symbol axis : bands[band]) {
      loops.push_back({axis, unused_loop_name(info(axis).name),
                       std::ranges::count(reduce_axes, axis) > 0, band});
    }
  }
}

std::optional<Expr> StagePlan::reduction() const {
  return reduce_axes.empty() ? std::nullopt : main_reduction(values, reduce_axes);
}

bool StagePlan::writes(uint64_t array) const {
  return std::ranges::count(results, array, &Array::id) > 0;
}

bool StagePlan::reads(uint64_t array) const {
  return !writes(array) && !accesses_of(operands(), array).empty();
}

bool StagePlan::calls_host() const {
  return std::ranges::any_of(operands(), [](const Expr& x) { return x->calls_host; });
}

PlannedLoop& StagePlan::loop(const std::string& wanted) {
  std::string names;
  for (PlannedLoop& each : loops) {
    if (each.name == wanted) return each;
    names += (names.empty() ? "" : ", ") + each.name;
  }
  fail({}, "{} has no loop {}; its loops are [{}]", name, wanted, names);
}

const PlannedLoop& StagePlan::loop(Symbol axis) const {
  const auto found = std::ranges::find(loops, axis, &PlannedLoop::axis);
  TENON_ASSERT(found != loops.end());
  return *found;
}

std::string StagePlan::unused_loop_name(const std::string& wish) const {
  std::string unused = wish;
  for (int n = 2; std::ranges::count(loops, unused, &PlannedLoop::name) > 0; ++n)
    unused = fmt::format("{}_{}", wish, n);
  return unused;
}

std::string Plan::claim_name(const std::string& wish) {
  std::string name = wish.empty() ? "_" : wish;
  for (int n = 2; !taken_names.insert(name).second; ++n) name = fmt::format("{}_{}", wish, n);
  return name;
}

void Plan::add_array(const ArrayRef& array) {
  if (arrays.emplace(array->id, array).second) names[array->id] = claim_name(array->name);
}

ArrayRef Plan::array(const std::string& name) const {
  if (inlined.contains(name)) fail({}, "{} has been inlined", name);
  for (const auto& [id, own] : names) {
    if (own == name) return arrays.at(id);
  }
  return arrays.at(stage(name).results[0]->id);
}

size_t Plan::position_of(const std::string& name) const {
  if (inlined.contains(name)) fail({}, "{} has been inlined", name);
  for (size_t i = stages.size(); i-- > 0;) {
    const auto has_name = [&](const ArrayRef& result) { return names.at(result->id) == name; };
    if (stages[i].name == name || std::ranges::any_of(stages[i].results, has_name)) return i;
  }
  if (taken_names.contains(name)) fail({}, "{} is not computed by a stage of its own", name);
  fail({}, "the schedule has nothing named {}", name);
}

bool Plan::is_input(uint64_t array) const { return !accesses_of(inputs, array).empty(); }
bool Plan::is_output(uint64_t array) const { return std::ranges::count(outputs, array) > 0; }

bool Plan::has_loop_steps() const { return !std::ranges::all_of(steps, changes_types); }

std::vector<Symbol> Plan::sizes() const {
  std::vector<Dim> dims;
  Exprs roots = inputs;
  for (const auto& [id, array] : arrays) dims = join(std::move(dims), array->shape);
  for (const StagePlan& stage : stages) {
    roots = join(std::move(roots), stage.operands());
    for (const std::vector<Symbol>& band : stage.bands)
      dims.insert(dims.end(), band.begin(), band.end());
  }
  for (const Expr& root : roots) dims.insert(dims.end(), root->free.begin(), root->free.end());
  std::vector<Symbol> symbols = reached_symbols(dims);
  std::erase_if(symbols, [](Symbol symbol) { return symbol.kind != Symbol::Size; });
  return symbols;
}

Facts Plan::facts() const {
  const std::vector<Symbol> symbols = sizes();
  Facts known = facts_from(declared_ranges({symbols.begin(), symbols.end()}));
  for (const Requirement& requirement : requirements)
    known.assume_nonnegative(requirement.nonnegative);
  return known;
}

Plan make_plan(const Exprs& inputs, const std::vector<Tensor>& outputs, const Location& location) {
  Plan plan = {.location = location};
  for (const Expr& given : inputs) {
    const Expr input = as_input(given);
    if (input->array && plan.is_input(input->array->id))
      fail({}, "{} is an input twice", input->array->name);
    plan.inputs.push_back(input);
    if (input->array) plan.add_array(input->array);
  }
  if (outputs.empty()) fail({}, "a schedule needs an output");
  Exprs roots;
  for (const Tensor& output : outputs) {
    ArrayRef array = output.state().array;
    DefinitionRef source = output.state().source;
    if (!source) fail({}, "the output {} belongs to a stage, or to another schedule", array->name);
    if (source->kind < Definition::Compute || plan.is_output(array->id)) {
      const ArrayRef copy = make_array(array->name, array->type, array->shape);
      source = finish(copy_definition(copy, array, source));
      array = copy;
    }
    plan.outputs.push_back(array->id);
    plan.add_array(array);
    roots.push_back(whole(array, source));
  }

  const std::vector<DefinitionRef> definitions = definitions_behind(roots);
  for (const DefinitionRef& definition : definitions) {
    if (definition->kind == Definition::Input && !plan.is_input(definition->results[0]->id)) {
      fail({}, "the outputs depend on the placeholder {}, which is not among the inputs",
           definition->name);
    }
    for (const ArrayRef& result : definition->results) plan.add_array(result);
    for_each(definition->body, [&](const Statement& each) {
      if (const Allocate* local = each.as<Allocate>()) plan.add_array(local->array);
    });
    plan.requirements = join(std::move(plan.requirements), definition->requirements);
    if (definition->kind == Definition::Table) plan.tables.push_back(*definition);
    if (definition->kind < Definition::Compute) continue;
    StagePlan& stage = plan.stages.emplace_back(*definition);
    const ArrayRef& first = stage.results[0];
    stage.name = stage.is_seed ? plan.claim_name(plan.names[first->id] + "_copy")
                 : stage.name == first->name && stage.seeds.empty() ? plan.names[first->id]
                                                                    : plan.claim_name(stage.name);
  }
  for (const auto& [id, array] : plan.arrays) {
    for (const Dim& size : array->shape) {
      if (facts_from(declared_ranges({size})).proves_nonnegative(size)) continue;
      plan.requirements.push_back(
          {size,
           fmt::format("{} would have the size {} = {{0}}", plan.names[id], spell(size)),
           {size}});
    }
  }
  return plan;
}

}  // namespace tenon::kernel
