#include "optimize/simplify/inline_calls.h"

#include "graph/clone.h"
#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// A function of this many ops is cheaper to repeat than to keep from fusing with its caller.
constexpr int64_t kSmallFunction = 64;
// The ops that repeating larger functions may add: a few hundred layers of a network.
constexpr int64_t kGrowthBudget = 200'000;

size_t number(FunctionId id) { return static_cast<size_t>(id); }

// How many places call each function, among those that the entries reach. An entry counts as one.
std::vector<int64_t> count_call_sites(const Module& module) {
  std::vector<int64_t> sites(module.functions.size());
  for (const Entry& entry : module.entries) ++sites[number(entry.function)];
  for (size_t f = sites.size(); f-- > 0;) {
    if (sites[f] == 0) continue;
    for_each_op(module.functions[f].body, [&](const Op& op) {
      if (const auto* call = op.as<Call>()) ++sites[number(call->callee)];
    });
  }
  return sites;
}

std::vector<bool> choose_inlined(const Module& module, const std::vector<int64_t>& sites) {
  std::vector<bool> inlined(sites.size());
  std::vector<int64_t> sizes(sites.size());
  int64_t budget = kGrowthBudget;
  for (size_t f = 0; f < sites.size(); ++f) {
    if (sites[f] == 0) continue;
    for_each_op(module.functions[f].body, [&](const Op& op) {
      const auto* call = op.as<Call>();
      sizes[f] += 1 + (call && inlined[number(call->callee)] ? sizes[number(call->callee)] : 0);
    });
    const int64_t growth = sizes[f] <= kSmallFunction ? 0 : (sites[f] - 1) * sizes[f];
    inlined[f] = growth <= budget;
    if (inlined[f]) budget -= growth;
  }
  return inlined;
}

void renumber_calls(Block& block, const std::vector<FunctionId>& numbers) {
  for (Op& op : block.ops) {
    if (auto* call = std::get_if<Call>(&op.kind)) call->callee = numbers[number(call->callee)];
    for (Block& region : op.regions) renumber_calls(region, numbers);
  }
}

void remove_unreached_functions(Module& module) {
  const std::vector<int64_t> sites = count_call_sites(module);
  std::vector<FunctionId> numbers(sites.size());
  std::vector<Function> kept;
  for (size_t f = 0; f < sites.size(); ++f) {
    if (sites[f] == 0) continue;
    numbers[f] = static_cast<FunctionId>(kept.size());
    kept.push_back(std::move(module.functions[f]));
    renumber_calls(kept.back().body, numbers);
  }
  module.functions = std::move(kept);
  for (Entry& entry : module.entries) entry.function = numbers[number(entry.function)];
}

}  // namespace

void inline_calls(Module& module) {
  const std::vector<int64_t> sites = count_call_sites(module);
  const std::vector<bool> inlined = choose_inlined(module, sites);
  const Rule expand = [&](Rewriter& r, const Op& op) -> Replacement {
    const auto* call = op.as<Call>();
    if (!call || !inlined[number(call->callee)]) return std::nullopt;
    const Function& callee = module.function(call->callee);
    Cloner cloner(callee, r.function());
    for (size_t i = 0; i < op.operands.size(); ++i) {
      cloner.map(callee.body.parameters[i], op.operands[i]);
    }
    for (const Op& inner : callee.body.ops) r.adopt(cloner.clone(inner));
    return cloner.copies_of(callee.body.results);
  };

  // Expanding from the top, in only the functions that remain, copies each op once for each use.
  std::vector<bool> remains(sites.size());
  for (const Entry& entry : module.entries) remains[number(entry.function)] = true;
  for (size_t f = 0; f < sites.size(); ++f) {
    if (remains[f] || (sites[f] > 0 && !inlined[f])) rewrite(module.functions[f], expand);
  }
  remove_unreached_functions(module);
}

}  // namespace tenon::optimize
