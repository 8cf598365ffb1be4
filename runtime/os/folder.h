// What a folder holds.
#pragma once

#include "runtime/base/function_ref.h"
#include "runtime/base/status.h"

namespace tenon::runtime {

bool is_folder(const char* path);

// In no order. Stops at the first failure.
Status for_each_name_in(const char* folder, FunctionRef<Status(std::string_view)> visit);

}  // namespace tenon::runtime
