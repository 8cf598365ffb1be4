// Memory for the results of repeated calls.
#pragma once

#include "arrays.h"

namespace tenon::python {

// A large result is aligned, and its memory is used again once nothing refers to it.
Array allocate_result(const Dtype& dtype, std::span<const int64_t> shape, size_t bytes);

}  // namespace tenon::python
