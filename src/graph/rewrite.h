// Rebuilds a function op by op under a rule, merging equal ops and dropping dead ones.
#pragma once

#include <unordered_map>

#include "graph/binding_times.h"
#include "graph/builder.h"

namespace tenon::graph {

class Rewriter;

// The values that stand for an op's results, or nothing if the op stays.
using Replacement = std::optional<Values>;

// Sees each op after its operands and regions are rewritten. The ops that it builds are offered to
// it in turn, so it must make progress. It may plunder an op that it replaces.
using Rule = std::function<Replacement(Rewriter&, Op&)>;

void rewrite(Function& function, const Rule& rule);

// What a rule builds with and looks through.
class Rewriter : public Builder {
 public:
  // Null for parameters, and for what the rule has only just built.
  const Op* definition(Value value) const { return definitions_[value]; }
  template <typename Kind>
  const Op* definition_as(Value value) const {
    const Op* op = definition(value);
    return op && op->is<Kind>() ? op : nullptr;
  }

  Binding binding(Value value) const { return bindings_[value]; }

  // The scalar that fills a tensor, as a value and as a constant.
  std::optional<Value> splat_source(Value value) const;
  std::optional<Scalar> splat_constant(Value value) const;

  // Appends an op as it is, with its own results.
  void adopt(Op op) { built_.ops.push_back(std::move(op)); }
  // From here on, `from` means `to`.
  void alias(Value from, Value to) { aliases_[from] = to; }

 private:
  friend void rewrite(Function& function, const Rule& rule);
  using OpsByHash = std::unordered_multimap<size_t, const Op*>;

  Rewriter(Function& function, const Rule& rule, Block& built)
      : Builder(function, built), rule_(rule), built_(built), bindings_(function, definitions_) {}

  void rewrite_block(Block& block);
  void rewrite_regions(Op& op);
  const Op* find_equal(const Op& op, size_t hash);
  void resolve(Values& values) const;

  const Rule& rule_;
  Block& built_;
  ValueMap<const Op*> definitions_;
  BindingTimes bindings_;
  ValueMap<std::optional<Value>> aliases_;
  std::vector<OpsByHash> scopes_;
};

}  // namespace tenon::graph
