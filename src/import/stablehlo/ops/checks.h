// The assertions of StableHLO's test files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "import/stablehlo/array.h"
#include "import/test_case.h"

namespace tenon::stablehlo {

// A check op, and the two tensors that the entry has to give for it.
struct Comparison {
  Expectation expectation;
  Array actual;
  Array expected;
};

}  // namespace tenon::stablehlo
