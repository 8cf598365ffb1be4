// Where the command line and the Python package keep compiled modules.
#pragma once

#include "tenon/compiler.h"

namespace tenon {

// From TENON_CACHE_DIR, or else the user's cache folder, and from TENON_CACHE_MEGABYTES.
void use_the_users_cache(CompileOptions& options);

}  // namespace tenon
