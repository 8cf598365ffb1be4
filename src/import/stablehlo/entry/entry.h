// Makes an entry of a function: its ports, its symbols and their checks.
#pragma once

#include <string>
#include <vector>

#include "import/stablehlo/program.h"
#include "import/test_case.h"

namespace tenon::stablehlo {

// Appends the entry, its function and its callees. `globals` are those that import_globals() gave.
// With `expectations`, check ops are accepted, and the entry's results are those of a TestCase.
void import_entry(const Program& program, const mlir::Operation& function, const std::string& name,
                  const std::vector<int>& globals, graph::Module& module,
                  std::vector<Expectation>* expectations = nullptr);

}  // namespace tenon::stablehlo
