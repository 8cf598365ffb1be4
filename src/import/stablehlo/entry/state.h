// Globals. The mutable ones, and after them the counter of `rng`, are the state that stateful
// functions, loops and branches take and give.
#pragma once

#include <string>
#include <vector>

#include "import/stablehlo/array.h"
#include "import/stablehlo/program.h"

namespace tenon::stablehlo {

void verify_globals(const Program& program);

// Appends the state to the module's globals, and returns their numbers.
std::vector<int> import_globals(const Program& program, graph::Module& module);

Element state_element(const Program& program, size_t position);

}  // namespace tenon::stablehlo
