#include "reference/ports.h"

#include <algorithm>

namespace tenon::reference {
namespace {

Tensor reinterpret(const Tensor& tensor, ElementType element, Extents extents) {
  Tensor result(element, std::move(extents));
  std::ranges::copy(tensor.bytes(), result.bytes().begin());
  return result;
}

[[noreturn]] void refuse(const std::string& message, bool is_assumption) {
  if (is_assumption) throw BrokenAssumption(message);
  throw Error(message);
}

[[noreturn]] void refuse(const graph::Entry& entry, size_t number, const Tensor& input,
                         const std::string& expected, bool may_differ) {
  const std::string& name = entry.inputs[number].name;
  refuse(fmt::format("input {}{} of {} is {}, expected {}", number,
                     name.empty() ? "" : " (" + name + ")", entry.name,
                     describe(input.element(), input.shape()), expected),
         may_differ && entry.assumes_shapes);
}

std::string failure_message(const graph::EntryCheck& check, const Sizes& sizes) {
  std::string message = check.message;
  for (size_t k = 0; k < check.details.size(); ++k) {
    const std::string mark = fmt::format("{{{}}}", k);
    for (size_t at = 0; (at = message.find(mark, at)) != std::string::npos;) {
      message.replace(at, mark.size(), std::to_string(sizes(check.details[k])));
    }
  }
  return message;
}

}  // namespace

Sizes admit(const graph::Module& module, const graph::Entry& entry,
            const std::vector<Tensor>& inputs) {
  if (inputs.size() != entry.inputs.size()) {
    fail({}, "{} takes {} input{}, but got {}", entry.name, entry.inputs.size(),
         entry.inputs.size() == 1 ? "" : "s", inputs.size());
  }
  for (size_t k = 0; k < inputs.size(); ++k) {
    const graph::Port& port = entry.inputs[k];
    if (inputs[k].element() != port.element || inputs[k].shape().size() != port.shape.size()) {
      refuse(entry, k, inputs[k], to_string(port.element) + to_string(port.shape),
             inputs[k].element() == port.element);
    }
  }

  std::vector<int64_t> values(module.size_count);
  for (const graph::SizeBinding& size : entry.sizes) {
    const Tensor& input = inputs[size.input];
    values[size.symbol.index] = size.axis ? input.shape()[*size.axis] : input.at(0).to_int();
  }
  Sizes sizes(std::move(values));

  for (size_t k = 0; k < inputs.size(); ++k) {
    const Extents expected = sizes(entry.inputs[k].shape);
    if (inputs[k].shape() != expected) {
      refuse(entry, k, inputs[k], describe(inputs[k].element(), expected), true);
    }
  }
  for (const graph::EntryCheck& check : entry.checks) {
    if (sizes(check.nonnegative) < 0)
      refuse(fmt::format("{}: {}", entry.name, failure_message(check, sizes)), check.is_assumption);
  }
  return sizes;
}

std::string describe(ElementType element, const Extents& extents) {
  return to_string(element) + to_string(Shape(extents.begin(), extents.end()));
}

Tensor to_parts(Tensor tensor) {
  if (!tensor.element().is_complex()) return tensor;
  return reinterpret(tensor, part_type(tensor.element()), join(tensor.shape(), {2}));
}

Tensor from_parts(const Tensor& parts, ElementType element) {
  if (!element.is_complex()) return parts;
  return reinterpret(parts, element, {parts.shape().begin(), parts.shape().end() - 1});
}

}  // namespace tenon::reference
