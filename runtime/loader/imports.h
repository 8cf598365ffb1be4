// The functions outside a module that its code may call.
#pragma once

#include <string_view>

namespace tenon::runtime {

// Null if the runtime does not offer it.
void* find_import(std::string_view name);

}  // namespace tenon::runtime
