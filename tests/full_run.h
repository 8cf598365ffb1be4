#pragma once

#include <cstdlib>

namespace tenon {

// Whether to run the big suites whole, as `make test-full` does.
inline bool is_full_run() { return std::getenv("TENON_FULL") != nullptr; }

}  // namespace tenon
