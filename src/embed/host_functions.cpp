#include "embed/host_functions.h"

#include <deque>

#include "embed/c_api.h"
#include "support/overloaded.h"

namespace tenon {

std::vector<std::string> registered_functions() {
  std::vector<std::string> names;
  tenon_list_functions(
      [](void* all, const char* name, uint64_t) {
        static_cast<std::vector<std::string>*>(all)->emplace_back(name);
      },
      &names);
  return names;
}

void call_registered(const graph::CustomCall& call, std::span<const Tensor* const> inputs,
                     std::span<Tensor> results) {
  std::deque<tenon_dl_tensor> tensors;
  std::vector<tenon_value> arguments;
  const auto add_tensor = [&](tenon_kind kind, const Tensor& tensor) {
    const std::string dtype = to_string(tensor.element());
    const tenon_tensor plain = {dtype.c_str(), tensor.shape().size(), tensor.shape().data(),
                                const_cast<std::byte*>(tensor.bytes().data())};
    check(tenon_to_dlpack(&plain, &tensors.emplace_back()));
    arguments.push_back({.kind = kind, .tensor = &tensors.back()});
  };
  for (const Tensor* input : inputs) add_tensor(TENON_TENSOR, *input);
  for (const Tensor& result : results) add_tensor(TENON_RESULT_TENSOR, result);
  for (const graph::CustomCall::Attribute& attribute : call.attributes) {
    arguments.push_back(std::visit(Overloaded{[](const std::string& text) {
                                                return tenon_value{.kind = TENON_STRING,
                                                                   .string = text.c_str()};
                                              },
                                              [](auto number) { return detail::pack(number); }},
                                   attribute));
  }
  tenon_value ignored;
  check(tenon_call_function(call.target.c_str(), arguments.data(), arguments.size(), &ignored));
}

}  // namespace tenon
