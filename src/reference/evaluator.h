// The plain meaning of a graph: the oracle that generated code is tested against, and the constant
// folder. Layouts are ignored. Float sums and contractions accumulate in double precision.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "reference/scalar_ops.h"

namespace tenon::reference {

// Evaluates one op. It mentions no Size symbol, weight or callee, and its regions use no value
// from outside them.
std::vector<Tensor> evaluate(const graph::Function& function, const graph::Op& op,
                             std::span<const Tensor* const> operands);

// One execution of one op.
struct Step {
  const graph::Function& function;
  const graph::Op& op;
  std::span<const Tensor* const> operands;
  std::span<const Tensor* const> results;
};

// Sees each op as it finishes, apart from those in the scalar regions.
using Observer = std::function<void(const Step&)>;

// Gives the row-major contents of a weight that the module does not hold. It is asked once for
// each.
using WeightSource = std::function<Tensor(const graph::WeightInfo&)>;

// Fills in the results of a call to a host function.
using HostCaller = std::function<void(const graph::CustomCall&, std::span<const Tensor* const>,
                                      std::span<Tensor>)>;

// Calls the entries of a module, which must outlive it, and keeps the globals between calls.
class Evaluator {
 public:
  explicit Evaluator(const graph::Module& module, WeightSource weight_source = {},
                     HostCaller call_host = {});

  // Inputs and results have the types of the entry's ports, complex ones included. Throws Error if
  // an input does not fit its port, or an entry check fails.
  std::vector<Tensor> call(const graph::Entry& entry, std::vector<Tensor> inputs,
                           const Observer& observer = {});

  // As the last call left it.
  std::shared_ptr<const Tensor> global(size_t number) const { return globals_[number]; }
  void set_global(size_t number, std::shared_ptr<const Tensor> value) {
    globals_[number] = std::move(value);
  }

 private:
  std::shared_ptr<const Tensor> weight(graph::WeightId id);

  const graph::Module& module_;
  WeightSource weight_source_;
  HostCaller call_host_;
  std::vector<std::shared_ptr<const Tensor>> weights_;
  std::vector<std::shared_ptr<const Tensor>> globals_;
};

}  // namespace tenon::reference
