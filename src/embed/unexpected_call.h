// A call that no specialization of a function takes, and that its program may allow.
#pragma once

#include "support/diagnostics.h"
#include "tenon/compiler.h"

namespace tenon {

// Its message may end in a note for those who have no compiler.
class UnexpectedCall : public Error {
 public:
  UnexpectedCall(const std::string& message, std::string reason, ExampleCall example)
      : Error(message), reason(std::move(reason)), example(std::move(example)) {}

  std::string reason;  // without the note
  ExampleCall example;
};

}  // namespace tenon
