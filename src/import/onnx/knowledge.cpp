#include "import/onnx/knowledge.h"

#include <algorithm>
#include <set>

#include "graph/indexing.h"
#include "graph/sizes.h"
#include "reference/evaluator.h"

namespace tenon::onnx {
namespace {

// The reference evaluator is slow, and what a model computes its sizes from is small.
constexpr double kMaxEvaluatedElements = 16384;

}  // namespace

bool Knowledge::can_evaluate(const graph::Op& op) const {
  const auto is_small = [&](Value result) {
    return graph::estimate_count(function_.type(result).shape) <= kMaxEvaluatedElements;
  };
  return !op.is<graph::Weight, graph::While, graph::Case, graph::Assert>() &&
         std::ranges::all_of(op.operands, [&](Value x) { return is_constant_[x]; }) &&
         std::ranges::all_of(op.results, is_small) && graph::sizes_in(function_, op).empty();
}

void Knowledge::see(const graph::Op& op) {
  known_.evaluate(op);
  Maker made = {{op.kind, op.operands, op.results}};
  if (graph::has_scalar_regions(op)) made.op.regions = op.regions;
  graph::for_each_use(op, [&](Value value) { made.uses.push_back(value); });
  const auto shared = std::make_shared<const Maker>(std::move(made));
  const bool is_constant = can_evaluate(op);
  const bool is_fixed = std::ranges::all_of(shared->uses, [&](Value x) { return is_fixed_[x]; });
  for (const Value result : op.results) {
    is_fixed_[result] = is_fixed;
    makers_[result] = shared;
    is_constant_[result] = is_constant;
  }
}

const graph::Op* Knowledge::maker(Value value) const {
  return makers_.contains(value) ? &makers_.at(value)->op : nullptr;
}

Values Knowledge::ancestors(Value value) const {
  std::set<Value> found = {value};
  for (Values pending = {value}; !pending.empty();) {
    const auto made = makers_.find(pending.back());
    pending.pop_back();
    if (made == makers_.end()) continue;
    for (const Value use : made->second->uses) {
      if (found.insert(use).second) pending.push_back(use);
    }
  }
  return {found.begin(), found.end()};
}

std::optional<Tensor> Knowledge::evaluate(Value value) const {
  if (!is_constant_[value]) return std::nullopt;
  std::unordered_map<Value, Tensor> tensors;
  for (const Value needed : ancestors(value)) {
    if (tensors.contains(needed)) continue;
    const graph::Op& op = *maker(needed);
    std::vector<const Tensor*> operands;
    for (const Value operand : op.operands) operands.push_back(&tensors.at(operand));
    std::vector<Tensor> results = reference::evaluate(function_, op, operands);
    for (size_t i = 0; i < results.size(); ++i)
      tensors.emplace(op.results[i], std::move(results[i]));
  }
  return std::move(tensors.at(value));
}

}  // namespace tenon::onnx
