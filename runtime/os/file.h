// A regular file, open for reading.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/status.h"

namespace tenon::runtime {

// A plain handle: whoever opens it closes it. Messages leave the path to the caller.
struct File {
  int descriptor = -1;
  uint64_t size = 0;

  Status open(const char* path);
  void close();

  // Fills `into`, or fails. Several threads may read at once.
  Status read(uint64_t offset, std::span<std::byte> into) const;
};

}  // namespace tenon::runtime
