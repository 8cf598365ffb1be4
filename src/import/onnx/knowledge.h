// What the importer knows of a function's values before the function runs.
#pragma once

#include <optional>
#include <unordered_map>

#include "graph/analysis.h"
#include "import/common/expr.h"
#include "import/common/known_values.h"

namespace tenon::onnx {

using namespace importing;

class Knowledge {
 public:
  Knowledge(const graph::Function& function, const Facts& facts)
      : function_(function), known_(function, facts) {}

  bool has_seen(const graph::Op& op) const { return makers_.contains(op.results[0]); }
  // Ops come in the order of their definitions.
  void see(const graph::Op& op);
  // Null for a parameter. The op has its regions only if they are scalar.
  const graph::Op* maker(Value value) const;

  // The elements of a small integer tensor. Those that depend on data are Loop symbols.
  const Dims* elements(Value value) { return known_.elements(value); }
  void set_elements(Value value, Dims elements) { known_.set(value, std::move(elements)); }
  void forget(Value value) { known_.forget(value); }
  // The same, if none depends on data.
  std::optional<Dims> sizes(Value value) const { return known_.sizes(value); }

  // The contents of a tensor of any type, if it is small and made of constants alone.
  std::optional<Tensor> evaluate(Value value) const;

  // Whether it is made of weights and constants alone.
  bool is_fixed(Value value) const { return is_fixed_[value]; }

  // The values that this one is made from, itself included, in the order of their definitions.
  Values ancestors(Value value) const;

 private:
  struct Maker {
    graph::Op op;
    Values uses;
  };

  bool can_evaluate(const graph::Op& op) const;

  const graph::Function& function_;
  KnownValues known_;
  std::unordered_map<Value, std::shared_ptr<const Maker>> makers_;
  graph::ValueMap<bool> is_constant_, is_fixed_;
};

}  // namespace tenon::onnx
