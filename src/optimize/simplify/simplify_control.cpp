// Rules for While, Case and Assert. The first two prefer to capture a value, since its definition
// then stays in sight: a weight keeps its layout, and a splat stays symbolic.

#include <algorithm>

#include "optimize/simplify/simplify_rules.h"

namespace tenon::optimize {
namespace {

using namespace graph;

Replacement capture_invariants(Rewriter& r, Op& loop) {
  Block& condition = loop.regions[0];
  Block& body = loop.regions[1];
  std::vector<size_t> carried;
  for (size_t i = 0; i < loop.operands.size(); ++i) {
    if (body.results[i] != body.parameters[i] && body.results[i] != loop.operands[i]) {
      carried.push_back(i);
    } else {
      r.alias(condition.parameters[i], loop.operands[i]);
      r.alias(body.parameters[i], loop.operands[i]);
    }
  }
  if (carried.size() == loop.operands.size()) return std::nullopt;

  Values results = loop.operands;
  for (Values* values : {&loop.operands, &condition.parameters, &body.parameters, &body.results}) {
    Values kept;
    for (const size_t i : carried) kept.push_back((*values)[i]);
    *values = std::move(kept);
  }
  std::vector<Type> types;
  for (const Value value : loop.operands) types.push_back(r.type(value));
  const Values state = r.append(While{}, loop.operands, types, std::move(loop.regions));
  for (size_t i = 0; i < carried.size(); ++i) results[carried[i]] = state[i];
  return results;
}

Replacement simplify_case(Rewriter& r, Op& choice) {
  const std::optional<Scalar> known = r.splat_constant(choice.operands[0]);
  const bool is_decided = known || choice.regions.size() == 1;
  if (!is_decided && choice.operands.size() == 1) return std::nullopt;
  for (Block& branch : choice.regions) {
    for (size_t i = 0; i < branch.parameters.size(); ++i) {
      r.alias(branch.parameters[i], choice.operands[i + 1]);
    }
    branch.parameters.clear();
  }
  if (is_decided) {
    Block& taken =
        choice.regions[std::min<uint64_t>(known ? known->bits : 0, choice.regions.size() - 1)];
    for (Op& op : taken.ops) r.adopt(std::move(op));
    return taken.results;
  }
  std::vector<Type> types;
  for (const Value result : choice.results) types.push_back(r.type(result));
  return r.append(Case{}, {choice.operands[0]}, types, std::move(choice.regions));
}

}  // namespace

Replacement simplify_control(Rewriter& r, Op& op) {
  if (op.is<While>()) return capture_invariants(r, op);
  if (op.is<Case>()) return simplify_case(r, op);
  const std::optional<Scalar> holds =
      op.is<Assert>() ? r.splat_constant(op.operands[0]) : std::nullopt;
  if (holds && holds->bits != 0) return Values{op.operands[0]};
  return std::nullopt;
}

}  // namespace tenon::optimize
