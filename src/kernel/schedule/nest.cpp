#include "kernel/schedule/nest.h"

#include <algorithm>
#include <ranges>

namespace tenon::kernel {
namespace {

// Peeling and sliding copy loops, and the copies multiply.
constexpr uint32_t kMostLoops = 10'000;

Box whole_box(const Shape& shape) {
  Box box;
  for (const Dim& size : shape) box.push_back({0, size - 1});
  return box;
}

bool mentions(const Phase& phase, uint64_t array) {
  return !accesses_of(all_operands(phase.body), array).empty();
}

// A Program updates a copy. If nothing reads the original afterwards, that can be the copy.
void elide_copy(const StagePlan& seed, const Plan& plan, Nest& nest) {
  const Expr& original = seed.values[0];
  const auto copy = std::ranges::find(nest.phases, seed.name, &Phase::name);
  const auto is_original = [&](const Allocate& memory) {
    return original->op == Op::Load && memory.array->id == original->array->id;
  };
  const auto memory = std::ranges::find_if(nest.temporaries, is_original);
  const ArrayRef& target = seed.results[0];
  if (memory == nest.temporaries.end() || memory->panels || original->type != target->type ||
      original->dims != Index(seed.axes.begin(), seed.axes.end()) ||
      original->array->shape != target->shape || plan.streams.contains(original->array->id) ||
      plan.partitions.contains(original->array->id) ||
      std::any_of(copy + 1, nest.phases.end(),
                  [&](const Phase& later) { return mentions(later, original->array->id); })) {
    return;
  }
  nest.temporaries.erase(memory);
  nest.phases.erase(copy);
  for (Phase& phase : nest.phases) {
    rewrite(phase.body, [&](const Expr&, const Node& node) -> std::optional<Expr> {
      if (!node.array || node.array->id != original->array->id) return std::nullopt;
      Node renamed = node;
      renamed.array = target;
      return make_node(std::move(renamed));
    });
  }
}

}  // namespace

Symbol Nest::new_counter(const std::string& name) {
  if (symbol_count == kMostLoops)
    fail({}, "the loop nest would have more than {} loops", kMostLoops);
  const Symbol symbol = {Symbol::Loop, symbol_count++};
  spelling.symbols[symbol] = name;
  return symbol;
}

ArrayRef Nest::new_array(const std::string& name, const Type& type, const Shape& shape) {
  ArrayRef array = make_array(name, type, shape);
  spelling.arrays[array->id] = name;
  return array;
}

// Readers come first, since what they read decides what each stage computes.
Nest make_nest(const Plan& plan) {
  Nest nest = {.spelling = {.arrays = plan.names}};
  const Context root = {plan.facts()};
  for (const StagePlan& stage : std::views::reverse(plan.stages)) {
    if (stage.compute_at) {
      place_stage(stage, plan, nest);
      continue;
    }
    nest.phases.insert(nest.phases.begin(),
                       {stage.name, stage.location,
                        make_stage_loops(stage, whole_box(stage.results[0]->shape), root, nest)});
    for (const ArrayRef& result : stage.results) {
      if (plan.is_output(result->id) || stage.is_seed) continue;
      nest.temporaries.insert(nest.temporaries.begin(), Allocate::whole(result));
      nest.temporaries[0].panels = stage.panels;
    }
  }
  for (const StagePlan& stage : plan.stages) {
    if (stage.is_seed) elide_copy(stage, plan, nest);
  }
  add_prefetches(plan, nest);
  check_loops(nest);
  check_streams(nest, plan);
  return nest;
}

}  // namespace tenon::kernel
