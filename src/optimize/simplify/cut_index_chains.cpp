#include "optimize/simplify/cut_index_chains.h"

#include <algorithm>

#include "graph/indexing.h"
#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;

class Cutter {
 public:
  explicit Cutter(Facts& facts) : facts_(facts) {}

  Replacement operator()(Rewriter& r, const Op& op) {
    if (!op.is<Elementwise, Pad, Concatenate, View, Gather>()) return std::nullopt;
    IndexMap& made = deepest_[op.results[0]];
    const IndexMap* source = op.is<View>()     ? &op.as<View>()->source
                             : op.is<Gather>() ? &op.as<Gather>()->source
                                               : nullptr;
    if (source) {
      const IndexMap& before = deepest_[op.operands[0]];
      made = before.empty() ? *source
                            : normalize(apply_map(before, *source), r.shape(op.results[0]), facts_);
      if (!before.empty() && complexity(made) > kMaxIndexComplexity)
        return with_stored_operand(r, op);
      if (std::ranges::all_of(made, &Dim::is_polynomial)) made.clear();
    }
    for (const Value operand : std::span(op.operands).subspan(source ? 1 : 0)) {
      if (complexity(deepest_[operand]) > complexity(made)) made = deepest_[operand];
    }
    return std::nullopt;
  }

 private:
  static Values with_stored_operand(Rewriter& r, const Op& op) {
    Values operands = op.operands;
    operands[0] = r.append_one(Copy{}, {operands[0]}, r.type(operands[0]));
    return {r.append_one(op.kind, std::move(operands), r.type(op.results[0]))};
  }

  Facts& facts_;
  // The most complex of the indices that an element of the value leads back to. Empty if none
  // divides.
  ValueMap<IndexMap> deepest_;
};

}  // namespace

void cut_index_chains(Module& module) {
  Facts facts = module.facts();
  for (Function& function : module.functions) rewrite(function, Cutter(facts));
}

}  // namespace tenon::optimize
