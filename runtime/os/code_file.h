// Code as a file, for the system loader. The file outlives the process, because a profiler reads
// its symbols afterwards.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/base/status.h"

namespace tenon::runtime {

// Leaves the image in $TMPDIR/tenon-UID/HASH.so, where only this user can write, and gives the
// path with no links in it. Any number of threads and processes may do so at once.
Status store_code_file(std::span<const std::byte> image, uint64_t hash, Text& path);

}  // namespace tenon::runtime
