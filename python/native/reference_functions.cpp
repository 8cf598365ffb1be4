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

class ReferenceFunction final : public Function {
 public:
  ReferenceFunction(std::shared_ptr<Interpreter> owner, size_t index)
      : Function(signature_of(owner->module.entries()[index])),
        owner_(std::move(owner)),
        index_(index) {}

 private:
  void run(std::span<const Array> inputs, std::span<std::optional<Array>> results) override {
    std::vector<Tensor> tensors;
    std::ranges::transform(inputs, std::back_inserter(tensors), tensor_of);
    {
      std::optional<CallLock::Guard> guard;
      if (owner_->module.has_globals()) guard.emplace(owner_->call_lock);
      const PollScope polling(signal_poll());
      const nb::gil_scoped_release release;
      tensors = owner_->module.call(index_, std::move(tensors));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      std::optional<Array>& result = results[i];
      if (!result)
        result = Array::uninitialized(dtype_of(tensors[i].element()), tensors[i].shape());
      std::ranges::copy(tensors[i].bytes(), result->data());
    }
  }

  std::shared_ptr<Interpreter> owner_;
  size_t index_;
};

}  // namespace

std::vector<std::unique_ptr<Function>> Interpreter::functions() {
  std::vector<std::unique_ptr<Function>> functions;
  functions.reserve(module.entries().size());
  for (size_t i = 0; i < module.entries().size(); ++i) {
    functions.push_back(std::make_unique<ReferenceFunction>(shared_from_this(), i));
  }
  return functions;
}

nb::dict Interpreter::weights() const {
  nb::dict arrays;
  for (const graph::WeightInfo* weight : module.supplied_weights()) {
    const Tensor& tensor = *weight->data;
    const Array array = Array::uninitialized(dtype_of(tensor.element()), tensor.shape());
    std::ranges::copy(tensor.bytes(), array.data());
    arrays[to_python(weight->name)] = array.object();
  }
  return arrays;
}

std::vector<nb::bytes> Interpreter::globals() {
  const CallLock::Guard guard(call_lock);
  std::vector<nb::bytes> contents;
  for (const Tensor& value : module.globals())
    contents.emplace_back(value.bytes().data(), value.bytes().size());
  return contents;
}

void Interpreter::set_globals(const std::vector<nb::bytes>& contents) {
  const CallLock::Guard guard(call_lock);
  std::vector<Tensor> values = module.globals();
  for (size_t i = 0; i < values.size(); ++i) copy_exactly(contents.at(i), values[i].bytes());
  module.set_globals(std::move(values));
}

}  // namespace tenon::python
