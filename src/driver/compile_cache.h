// Compiles a module, or finds it among those that were compiled before.
#pragma once

#include "tenon/compiler.h"

namespace tenon {

std::string compile_with_cache(std::vector<ProgramSource> programs, const CompileOptions& options);

}  // namespace tenon
