// The custom calls by which JAX calls back into Python.
#pragma once

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

// Whether it is one that JAX has lowered for Tenon, in a process that has the plugin.
bool is_python_callback(const Op& op);
Arrays python_callback(Op& op);

}  // namespace tenon::stablehlo
