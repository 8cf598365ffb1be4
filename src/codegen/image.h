// What a back end makes of a program: the parts of a module's variant that hold its code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/diagnostics.h"

namespace tenon::codegen {

// A place that calls a registered function, as runtime/abi/module.fbs describes it.
struct HostCall {
  enum Kind : uint8_t { Nothing, Integer, Unsigned, Real, String, Tensor, ResultTensor };
  struct Argument {
    Kind kind;
    std::string text;
    size_t rank = 0;
  };

  std::string name;
  Location location;
  std::vector<Argument> arguments;
  Kind result = Nothing;
};

struct Image {
  std::string code;
  std::vector<uint64_t> entry_addresses;  // one for each of the program's entries
  std::vector<std::string> imports;       // C library functions, in the order of env->imports
  std::vector<std::string> failures;      // a kernel's status is 1 plus a position in this list
  std::vector<HostCall> host_calls;
};

}  // namespace tenon::codegen
