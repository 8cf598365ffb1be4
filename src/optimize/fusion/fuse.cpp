#include "optimize/fusion/fuse.h"

#include <unordered_map>

#include "graph/analysis.h"
#include "graph/clone.h"
#include "optimize/fusion/fusion_groups.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Each member after those that it uses, in an order that structure alone decides, so that groups
// which are alike become one kernel.
std::vector<const Op*> canonical_order(const FusionGroup& group) {
  std::unordered_map<Value, const Op*> unplaced;
  for (const Op* member : group.members) {
    for (const Value result : member->results) unplaced.emplace(result, member);
  }
  std::vector<const Op*> order;
  const std::function<void(const Op*)> place = [&](const Op* member) {
    for (const Value result : member->results) unplaced.erase(result);
    for_each_use(*member, [&](Value value) {
      if (unplaced.contains(value)) place(unplaced.at(value));
    });
    order.push_back(member);
  };
  place(group.members[0]);
  // A range that is found on the way comes last.
  for (const Value result : group.results) {
    if (unplaced.contains(result)) place(unplaced.at(result));
  }
  return order;
}

Op outline(Function& function, const FusionGroup& group) {
  const Op& root = *group.members[0];
  Op fusion = {
      Fusion{group.domain, group.inner, group.outputs, std::vector(group.results.size(), -1)},
      {},
      group.results,
      {Block{}},
      root.location};
  Block& region = fusion.regions[0];
  const auto add_parameter = [&](Value operand) {
    fusion.operands.push_back(operand);
    return region.parameters.emplace_back(function.new_value(function.type(operand)));
  };

  Cloner cloner(function, function);
  for (const Op* member : canonical_order(group)) {
    // A tensor that is updated gets a parameter of its own, even if the kernel also reads it.
    const size_t updated = member->is<Scatter>() ? member->results.size() : 0;
    size_t number = 0;
    for_each_use(*member, [&](Value value) {
      if (number++ >= updated && !cloner.is_mapped(value)) cloner.map(value, add_parameter(value));
    });
    Op& copy = region.ops.emplace_back(cloner.clone(*member));
    for (size_t i = 0; i < updated; ++i) {
      std::get<Fusion>(fusion.kind).overwrites[i] = static_cast<int>(fusion.operands.size());
      copy.operands[i] = add_parameter(member->operands[i]);
    }
    if (is_anchor(*member)) fusion.location = member->location;
  }
  region.results = cloner.copies_of(group.results);
  return fusion;
}

void substitute(Block& block, std::unordered_map<const Op*, Op>& fusions_by_root) {
  std::vector<Op> ops;
  for (Op& op : block.ops) {
    if (is_host_op(op)) {
      for (Block& region : op.regions) substitute(region, fusions_by_root);
      ops.push_back(std::move(op));
    } else if (auto fusion = fusions_by_root.extract(&op)) {
      ops.push_back(std::move(fusion.mapped()));
    }
  }
  block.ops = std::move(ops);
}

}  // namespace

void fuse(Module& module, bool recomputes) {
  const Facts facts = module.facts();
  for (Function& function : module.functions) {
    std::unordered_map<const Op*, Op> fusions_by_root;
    for (const FusionGroup& group : find_fusion_groups(function, facts, recomputes)) {
      fusions_by_root.emplace(group.members[0], outline(function, group));
    }
    substitute(function.body, fusions_by_root);
  }
}

}  // namespace tenon::optimize
