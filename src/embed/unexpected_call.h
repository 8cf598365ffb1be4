// A call that no specialization of a function takes, and that its program may allow.
#pragma once

#include <span>

#include "support/diagnostics.h"
#include "tenon/compiler.h"
#include "tenon/runtime.h"

namespace tenon {

// Its message may end in a note for those who have no compiler.
class UnexpectedCall : public Error {
 public:
  UnexpectedCall(const std::string& message, std::string reason, std::string function,
                 ExampleCall example)
      : Error(message),
        reason(std::move(reason)),
        function(std::move(function)),
        example(std::move(example)) {}

  std::string reason;  // without the note
  std::string function;
  ExampleCall example;
};

// Takes the status of a plan or a call, and returns it unless it is such a refusal.
inline tenon_status* throw_if_unexpected(tenon_status* status, const tenon_context& context,
                                         const tenon_function_info& function,
                                         std::span<const tenon_tensor> inputs) {
  const tenon_refusal* refusal = status != nullptr ? tenon_context_refusal(&context) : nullptr;
  if (refusal == nullptr) return status;
  const std::string message = tenon_status_message(status);
  tenon_status_free(status);
  ExampleCall example;
  for (size_t i = 0; i < inputs.size(); ++i)
    example.shapes[function.inputs[i].name].assign(inputs[i].shape,
                                                   inputs[i].shape + inputs[i].rank);
  for (const auto& [name, size] : std::span(refusal->sizes, refusal->size_count))
    example.sizes[name] = size;
  throw UnexpectedCall(message, refusal->reason, function.name, std::move(example));
}

}  // namespace tenon
