// The machines that Tenon generates code for.
#pragma once

#include <string>
#include <vector>

#include "support/target.h"

namespace tenon {

// One target for each variant that the names ask for, best first. No names means "host",
// which `max_isa` caps as CompileOptions describes.
std::vector<Target> resolve_targets(const std::vector<std::string>& names,
                                    const std::string& max_isa = "");

}  // namespace tenon
