// What a function's arguments are called.
#pragma once

#include <string>
#include <vector>

#include "import/stablehlo/program.h"

namespace tenon::stablehlo {

struct ArgumentName {
  std::string name;        // from its location
  std::string weight_key;  // from `tenon.param`
};

// An argument that lacks either takes it from the first parameter that it is passed to and has it.
std::vector<ArgumentName> argument_names(const Program& program, const mlir::Operation& function);

}  // namespace tenon::stablehlo
