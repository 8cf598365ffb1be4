// The memory that holds the weights which one load made resident. Later modules may borrow from it,
// so it lasts until the last of them goes.
#pragma once

#include <atomic>

#include "runtime/memory/slab.h"
#include "runtime/weights/file_mappings.h"

namespace tenon::runtime {

struct WeightStore {
  Slab slab;
  FileMappings files;
  Mapping spilled;
  std::atomic<size_t> holders = 0;
};

}  // namespace tenon::runtime
