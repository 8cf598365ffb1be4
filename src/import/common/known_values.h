// Evaluates a function's small integer tensors into Dims, so that they can serve as shapes.
//
// A Bool is 0 or 1. An element that depends on data is a Loop symbol of its own, which lets
// `(start + 4) - start` be known although `start` is not. Sizes are taken not to wrap.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace tenon::importing {

using Dims = std::vector<Dim>;

bool depends_on_data(const Dim& dim);

class KnownValues {
 public:
  KnownValues(const graph::Function& function, const Facts& facts)
      : function_(function), facts_(facts) {}

  // Ops come in the order of their definitions.
  void evaluate(const graph::Op& op);

  void set(graph::Value value, Dims elements) { elements_[value] = std::move(elements); }
  void forget(graph::Value value) { elements_.erase(value); }

  // The elements in row-major order, or null if this is not a small integer tensor.
  const Dims* elements(graph::Value value);

  // The same, or nothing if an element depends on data.
  std::optional<Dims> sizes(graph::Value value) const;

 private:
  bool is_small(graph::Value value) const;
  std::vector<Index> positions(graph::Value value) const;
  std::optional<Dims> evaluate_result(const graph::Op& op);
  std::optional<Dims> evaluate_view(const graph::Op& op, const IndexMap& source);
  Dims evaluate_concatenation(const graph::Op& op, int along);
  std::optional<Dims> evaluate_elementwise(const graph::Op& op, ScalarOp scalar_op);
  Dim data() { return Symbol{Symbol::Loop, data_count_++}; }

  const graph::Function& function_;
  const Facts& facts_;
  std::unordered_map<graph::Value, Dims> elements_;
  uint32_t data_count_ = 0;
};

}  // namespace tenon::importing
