// What `pack` and `compile --embed-params` share.
#pragma once

#include "tools/cli/options.h"

namespace tenon::tools {

// To the options' output file, showing progress.
void write_packed(const tenon_module& module, const tenon_weights& weights, const Options& options);

}  // namespace tenon::tools
