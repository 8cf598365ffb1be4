// When each value of a function is known. Every pass that treats weights apart asks this.
#pragma once

#include "graph/analysis.h"

namespace tenon::graph {

// The op that makes a value, or null.
using Definitions = std::function<const Op*(Value)>;

enum class BindingTime : uint8_t { Compiling, Packing, Call };

// Only ops that move elements or compute on them one by one are looked through.
struct Binding {
  // Of the whole tensor.
  BindingTime time = BindingTime::Call;
  // Of the tensors that its elements come from, though a call's sizes or indices may choose which.
  BindingTime source_time = BindingTime::Call;
  // The weight that it is moved or converted elements of.
  std::optional<WeightId> weight;
  bool is_formula = false;  // of positions and scalars, and so reads no tensor
  int steps = 0;            // the longest chain of arithmetic behind it, conversions aside
  int ops = 0;              // behind it, counted as a tree, as far as it could be fixed

  // Whether it could be worked out once, by a few ops, and stored.
  bool is_fixed() const;
  // Whether a kernel can get its elements from weights or constants for a little arithmetic.
  bool is_read_from_weights() const;
};

// Answers on demand, in time that is linear over all the questions.
class BindingTimes {
 public:
  BindingTimes(const Function& function, Definitions definition)
      : function_(function), definition_(std::move(definition)) {}
  // `definitions` has to outlive this.
  BindingTimes(const Function& function, const ValueMap<const Op*>& definitions)
      : BindingTimes(function, [&definitions](Value value) { return definitions[value]; }) {}

  Binding operator[](Value value) const;

 private:
  Binding of_result(const Op& op) const;

  const Function& function_;
  Definitions definition_;
  mutable ValueMap<std::optional<Binding>> known_;
};

}  // namespace tenon::graph
