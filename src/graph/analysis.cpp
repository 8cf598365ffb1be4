#include "graph/analysis.h"

#include <algorithm>

namespace tenon::graph {

ValueMap<const Op*> find_definitions(const Block& block) {
  ValueMap<const Op*> definitions;
  for_each_op(block, [&](const Op& op) {
    for (const Value result : op.results) definitions[result] = &op;
  });
  return definitions;
}

ValueMap<int> count_uses(const Block& block) {
  ValueMap<int> counts;
  const auto count = [&](const Values& values) {
    for (const Value value : values) ++counts[value];
  };
  count(block.results);
  for_each_op(block, [&](const Op& op) {
    count(op.operands);
    for (const Block& region : op.regions) count(region.results);
  });
  return counts;
}

bool asserts(const Op& op) {
  return op.is<Assert>() || std::ranges::any_of(op.regions, [](const Block& region) {
           return std::ranges::any_of(region.ops, asserts);
         });
}

bool is_uniform_gather(const Function& function, const Op& op) {
  return op.is<Gather>() &&
         std::all_of(op.operands.begin() + 1, op.operands.end(),
                     [&](Value start) { return function.type(start).rank() == 0; });
}

std::optional<ScalarOp> sole_operation(const Block& combiner) {
  if (combiner.ops.size() != 1 || combiner.parameters.size() != 2) return std::nullopt;
  const Op& op = combiner.ops[0];
  if (!op.is<Elementwise>() || op.results != combiner.results ||
      !std::ranges::is_permutation(op.operands, combiner.parameters)) {
    return std::nullopt;
  }
  return op.as<Elementwise>()->op;
}

}  // namespace tenon::graph
