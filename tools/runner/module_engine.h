// A loaded module as an engine.
#pragma once

#include "embed/c_api.h"
#include "tools/runner/engine.h"

namespace tenon::tools {

std::unique_ptr<Engine> make_module_engine(Owned<tenon_module> module,
                                           std::optional<uint64_t> seed);

Owned<tenon_context> create_context(const tenon_module& module);

}  // namespace tenon::tools
