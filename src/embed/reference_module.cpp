#include "embed/reference_module.h"

#include <utility>
#include "embed/host_functions.h"
#include "embed/random_counters.h"
#include "embed/weights.h"
#include "runtime/abi/float_mode.h"
#include "runtime/os/process.h"

namespace tenon {
namespace {

std::vector<size_t> weights_without_data(const graph::Module& module) {
  std::vector<size_t> numbers;
  for (size_t i = 0; i < module.weights.size(); ++i) {
    if (module.weights[i].data == nullptr) numbers.push_back(i);
  }
  return numbers;
}

graph::Module with_weights(graph::Module module, const tenon_weights* weights) {
  if (module.ranks > 1) fail({}, "the reference back end runs on one rank, not {}", module.ranks);
  const reference::WeightSource read = read_weights_from(weights);
  for (graph::WeightInfo& weight : module.weights) {
    if (weight.data == nullptr) weight.data = std::make_shared<const Tensor>(read(weight));
  }
  return module;
}

}  // namespace

ReferenceModule::ReferenceModule(graph::Module module, const tenon_weights* weights,
                                 std::optional<uint64_t> seed)
    : supplied_(weights_without_data(module)),
      module_(with_weights(std::move(module), weights)),
      evaluator_(module_, {}, call_registered),
      seed_(seed) {
  for (size_t first = 0, last = 0; last < module_.entries.size(); ++last) {
    if (module_.entries[last].is_stage) continue;
    entries_.emplace_back(module_.entries[last]).inputs = module_.entries[first].inputs;
    first_stages_.push_back(std::exchange(first, last + 1));
  }
  start_random_counters();
}

void ReferenceModule::start_random_counters() {
  for (const auto& [number, count] : first_random_counts(module_, seed_))
    evaluator_.set_global(number, count);
  seeds_generation_ = runtime::process_generation();
}

std::vector<Tensor> ReferenceModule::call(size_t entry, std::vector<Tensor> inputs) {
  const runtime::DefaultFloatMode float_mode;
  if (has_globals() && !seed_ && seeds_generation_ != runtime::process_generation())
    start_random_counters();
  size_t stage = first_stages_.at(entry);
  for (; module_.entries[stage].is_stage; ++stage)
    inputs = join(inputs, evaluator_.call(module_.entries[stage], inputs));
  return evaluator_.call(module_.entries[stage], std::move(inputs));
}

std::vector<const graph::WeightInfo*> ReferenceModule::supplied_weights() const {
  std::vector<const graph::WeightInfo*> weights;
  for (const size_t number : supplied_) weights.push_back(&module_.weights[number]);
  return weights;
}

std::vector<Tensor> ReferenceModule::globals() const {
  std::vector<Tensor> values;
  for (size_t i = 0; i < module_.globals.size(); ++i) values.push_back(*evaluator_.global(i));
  return values;
}

void ReferenceModule::set_globals(std::vector<Tensor> values) {
  for (size_t i = 0; i < values.size(); ++i)
    evaluator_.set_global(i, std::make_shared<const Tensor>(std::move(values[i])));
  if (!seed_) start_random_counters();
}

}  // namespace tenon
