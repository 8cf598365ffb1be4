// --plugin
#pragma once

#include "tools/cli/options.h"

namespace tenon::tools {

// Registers the functions of each shared library or module.
void load_plugins(const Options& options);

}  // namespace tenon::tools
