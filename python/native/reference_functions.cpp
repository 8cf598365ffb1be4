#include "reference_functions.h"

#include <algorithm>

#include "signals.h"

namespace tenon::python {
namespace {

const Dtype& dtype_of(ElementType element) { return dtype_named(to_string(element)); }

Signature signature_of(const graph::Entry& entry) {
  const auto port_of = [](const graph::Port& port) -> Signature::Port {
    return {port.name, to_string(port.element) + to_string(port.shape), &dtype_of(port.element),
            port.donated_to.value_or(-1), port.format};
  };
  Signature signature{.name = entry.name};
  std::ranges::transform(entry.inputs, std::back_inserter(signature.inputs), port_of);
  std::ranges::transform(entry.results, std::back_inserter(signature.results), port_of);
  return signature;
}

Tensor tensor_of(const Array& array) {
  Tensor tensor(parse_element_type(array.dtype().name).value(),
                {array.shape().begin(), array.shape().end()});
  std::copy_n(array.data(), array.bytes(), tensor.bytes().begin());
  return tensor;
}

std::vector<Signature> signatures_of(const ReferenceModule& module) {
  std::vector<Signature> signatures;
  for (const graph::Entry& entry : module.entries()) signatures.push_back(signature_of(entry));
  return signatures;
}

}  // namespace

Interpreter::Interpreter(std::shared_ptr<ReferenceModule> module,
                         std::vector<ProgramSource> programs, CompileOptions options)
    : module_(std::move(module)) {
  publish(signatures_of(*module_));
  adopt(std::move(programs), std::move(options), assumes_anything(module_->module()));
}

void Interpreter::run(CallSite& site, std::span<const Array> inputs,
                      std::span<std::optional<Array>> results) {
  std::vector<Tensor> tensors;
  std::ranges::transform(inputs, std::back_inserter(tensors), tensor_of);
  size_t function = 0, chosen = 0;
  {
    std::optional<CallLock::Guard> guard;
    if (module_->has_globals()) guard.emplace(call_lock_);
    const std::shared_ptr<ReferenceModule> module = module_;
    function = locate(site, inputs);
    const PollScope polling(signal_poll());
    const nb::gil_scoped_release release;
    tensors = module->call(function, std::move(tensors), &chosen);
  }
  note_use(function, chosen);
  for (size_t i = 0; i < results.size(); ++i) {
    std::optional<Array>& result = results[i];
    if (!result) result = Array::uninitialized(dtype_of(tensors[i].element()), tensors[i].shape());
    std::ranges::copy(tensors[i].bytes(), result->data());
  }
}

void Interpreter::install(Specializer::Edition next) {
  auto module = std::make_shared<ReferenceModule>(std::move(next.module), *module_);
  const nb::gil_scoped_acquire acquire;
  std::vector<Signature> signatures = signatures_of(*module);
  const CallLock::Guard guard(call_lock_);
  module->take_globals(*module_);
  module_ = std::move(module);
  publish(std::move(signatures), std::move(next.usage));
}

nb::dict Interpreter::weights() const {
  nb::dict arrays;
  for (const graph::WeightInfo* weight : module_->supplied_weights()) {
    const Tensor& tensor = *weight->data;
    const Array array = Array::uninitialized(dtype_of(tensor.element()), tensor.shape());
    std::ranges::copy(tensor.bytes(), array.data());
    arrays[to_python(weight->name)] = array.object();
  }
  return arrays;
}

std::vector<nb::bytes> Interpreter::globals() {
  const CallLock::Guard guard(call_lock_);
  std::vector<nb::bytes> contents;
  for (const Tensor& value : module_->globals())
    contents.emplace_back(value.bytes().data(), value.bytes().size());
  return contents;
}

void Interpreter::set_globals(const std::vector<nb::bytes>& contents) {
  const CallLock::Guard guard(call_lock_);
  std::vector<Tensor> values = module_->globals();
  for (size_t i = 0; i < values.size(); ++i) copy_exactly(contents.at(i), values[i].bytes());
  module_->set_globals(std::move(values));
}

}  // namespace tenon::python
