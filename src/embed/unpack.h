// The inverse of packing.
#pragma once

#include <span>
#include <vector>

#include "runtime/weights/storage.h"

namespace tenon {

// The row-major tensor. Of a quantized one, it has the values that code reads.
std::vector<std::byte> unpack(const runtime::Storage& storage, const std::byte* packed);

}  // namespace tenon
