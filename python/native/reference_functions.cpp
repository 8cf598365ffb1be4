#include "reference_functions.h"

#include <algorithm>

#include "signals.h"
#include "turns.h"

namespace tenon::python {
namespace {

const Dtype& dtype_of(ElementType element) { return dtype_named(to_string(element)); }

Signature signature_of(const graph::Entry& entry) {
  const auto port_of = [](const graph::Port& port) -> Signature::Port {
    return {port.name, to_string(port.element) + to_string(port.shape), &dtype_of(port.element),
            port.donated_to.value_or(-1)};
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
  ReferenceFunction(std::shared_ptr<ReferenceModule> module, std::shared_ptr<Turns> turns,
                    size_t index)
      : Function(signature_of(module->entries()[index])),
        module_(std::move(module)),
        turns_(std::move(turns)),
        index_(index) {}

 private:
  void run(std::span<const Array> inputs, std::span<std::optional<Array>> results) override {
    std::vector<Tensor> tensors;
    std::ranges::transform(inputs, std::back_inserter(tensors), tensor_of);
    {
      std::optional<Turns::Turn> turn;
      if (module_->has_globals()) turn.emplace(*turns_);
      const PollScope polling(signal_poll());
      const nb::gil_scoped_release release;
      tensors = module_->call(index_, std::move(tensors));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      std::optional<Array>& result = results[i];
      if (!result) result = Array::uninitialized(*signature().results[i].dtype, tensors[i].shape());
      std::ranges::copy(tensors[i].bytes(), result->data());
    }
  }

  std::shared_ptr<ReferenceModule> module_;
  std::shared_ptr<Turns> turns_;
  size_t index_;
};

}  // namespace

std::vector<std::unique_ptr<Function>> reference_functions(
    const std::shared_ptr<ReferenceModule>& module) {
  std::vector<std::unique_ptr<Function>> functions;
  const auto turns = std::make_shared<Turns>();
  functions.reserve(module->entries().size());
  for (size_t i = 0; i < module->entries().size(); ++i) {
    functions.push_back(std::make_unique<ReferenceFunction>(module, turns, i));
  }
  return functions;
}

}  // namespace tenon::python
