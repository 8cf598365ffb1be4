// What the compiler decided, for people to read.
#pragma once

#include "lower/lower.h"
#include "tenon/compiler.h"

namespace tenon {

// Each kernel's name, source, number of tasks and plan.
std::string list_plans(const lower::Lowered& lowered);

// Compiles as far as the loops, and gives each fast path that was not taken: where, why, and what
// would take it.
std::string explain(graph::Module module, const CompileOptions& options);

}  // namespace tenon
