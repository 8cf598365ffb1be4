// Reads the value of --example, which runtime/abi/example_syntax.h describes.
#pragma once

#include "tools/cli/options.h"

namespace tenon::tools {

// Throws UsageError with what it expected.
Options::Example parse_example(std::string_view text);

}  // namespace tenon::tools
