#include "reference/evaluator.h"

#include "reference/interpreter.h"
#include "reference/ports.h"
#include "support/fork_safe_mutex.h"

namespace tenon::reference {

std::vector<Tensor> evaluate(const graph::Function& function, const graph::Op& op,
                             std::span<const Tensor* const> operands) {
  SharedTensors borrowed;
  for (const Tensor* operand : operands) borrowed.emplace_back(SharedTensor(), operand);
  const Environment nothing_outside;
  std::vector<Tensor> results;
  for (const SharedTensor& result : Interpreter(nothing_outside, function).run(op, borrowed)) {
    results.push_back(*result);
  }
  return results;
}

Evaluator::Evaluator(const graph::Module& module, WeightSource weight_source, HostCaller call_host)
    : module_(module), weight_source_(std::move(weight_source)), call_host_(std::move(call_host)) {
  for (const graph::WeightInfo& weight : module.weights) weights_.push_back(weight.data);
  for (const graph::Global& global : module.globals) globals_.push_back(global.initial);
}

std::vector<Tensor> Evaluator::call(const graph::Entry& entry, std::vector<Tensor> inputs,
                                    const Observer& observer) {
  const Environment environment = {&module_, admit(module_, entry, inputs),
                                   [this](graph::WeightId id) { return weight(id); }, observer,
                                   call_host_};
  SharedTensors arguments;
  for (Tensor& input : inputs) {
    arguments.push_back(std::make_shared<const Tensor>(to_parts(std::move(input))));
  }
  for (int global : entry.globals) arguments.push_back(globals_[global]);

  const graph::Function& function = module_.function(entry.function);
  const SharedTensors outcome =
      Interpreter(environment, function).run(function.body, std::move(arguments));

  std::vector<Tensor> results;
  auto next = outcome.begin();
  for (const graph::Port& port : entry.results)
    results.push_back(from_parts(**next++, port.element));
  ForkSafeMutex<Evaluator> mutex;  // so that a child has all of the new globals, or none
  const std::scoped_lock lock(mutex);
  for (int global : entry.globals) globals_[global] = *next++;
  return results;
}

SharedTensor Evaluator::weight(graph::WeightId id) {
  SharedTensor& tensor = weights_[static_cast<size_t>(id)];
  if (tensor != nullptr) return tensor;

  const graph::WeightInfo& weight = module_.weights[static_cast<size_t>(id)];
  const std::string expected = describe(weight.type.element, Sizes()(weight.type.shape));
  if (!weight_source_) fail({}, "the weight {}, of type {}, was not given", weight.name, expected);
  Tensor given = to_parts(weight_source_(weight));
  if (const std::string found = describe(given.element(), given.shape()); found != expected) {
    fail({}, "the weight {} is {}, expected {}", weight.name, found, expected);
  }
  return tensor = std::make_shared<const Tensor>(std::move(given));
}

}  // namespace tenon::reference
