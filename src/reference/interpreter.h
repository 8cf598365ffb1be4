// Runs blocks of ops: values, their lifetimes and control flow. tensor_ops.h does the arithmetic.
#pragma once

#include <memory>
#include <unordered_map>

#include "reference/evaluator.h"
#include "reference/tensor_ops.h"

namespace tenon::reference {

using SharedTensor = std::shared_ptr<const Tensor>;
using SharedTensors = std::vector<SharedTensor>;

// What ops may need from outside their function.
struct Environment {
  const graph::Module* module = nullptr;
  Sizes sizes;
  std::function<SharedTensor(graph::WeightId)> weight;
  Observer observer;
  HostCaller call_host;
};

// One call of a function.
class Interpreter {
 public:
  Interpreter(const Environment& environment, const graph::Function& function)
      : environment_(environment), function_(function) {}

  SharedTensors run(const graph::Block& block, SharedTensors arguments);
  SharedTensors run(const graph::Op& op, const SharedTensors& operands);

 private:
  // Entry k holds the block's own values that are not used after its op k, and the last
  // entry those that it returns.
  using Deaths = std::vector<graph::Values>;
  const Deaths& deaths(const graph::Block& block);

  SharedTensors look_up(const graph::Values& values) const;
  void define(const graph::Values& values, SharedTensors tensors);
  Tensor allocate(graph::Value value) const;

  SharedTensors compute(const graph::Op& op, const SharedTensors& operands,
                        const std::function<void(const Operation&)>& fill) const;

  const Environment& environment_;
  const graph::Function& function_;
  std::unordered_map<graph::Value, SharedTensor> values_;
  std::unordered_map<const graph::Block*, Deaths> deaths_;
};

}  // namespace tenon::reference
