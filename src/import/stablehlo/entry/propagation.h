// Chooses the shardings of the arguments and results that a program leaves to the compiler.
#pragma once

#include "import/stablehlo/entry/mesh.h"

namespace tenon::stablehlo {

struct PortShardings {
  std::vector<Shards> arguments, results;
};

// Those that are declared stay. Any other dimension is cut as one that the ops tie it to, so that
// `x + 1` lies where `x` does. Each count divides its dimension.
PortShardings propagate_shardings(const Program& program, const mlir::Operation& function);

}  // namespace tenon::stablehlo
