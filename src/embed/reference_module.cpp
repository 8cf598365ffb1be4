#include "embed/reference_module.h"

#include "embed/host_functions.h"
#include "embed/weights.h"

namespace tenon {
namespace {

graph::Module with_weights(graph::Module module, const tenon_weights* weights) {
  const reference::WeightSource read = read_weights_from(weights);
  for (graph::WeightInfo& weight : module.weights) {
    if (weight.data == nullptr) weight.data = std::make_shared<const Tensor>(read(weight));
  }
  return module;
}

}  // namespace

ReferenceModule::ReferenceModule(graph::Module module, const tenon_weights* weights)
    : module_(with_weights(std::move(module), weights)), evaluator_(module_, {}, call_registered) {}

std::vector<Tensor> ReferenceModule::call(size_t entry, std::vector<Tensor> inputs) {
  const std::scoped_lock lock(turn_);
  return evaluator_.call(module_.entries.at(entry), std::move(inputs));
}

}  // namespace tenon
