// Streams a row-major tensor into its storage. Its memory is bounded, whatever the tensor's size.
#pragma once

#include "runtime/base/function_ref.h"
#include "runtime/os/mapping.h"
#include "runtime/threads/team.h"
#include "runtime/weights/storage.h"

namespace tenon::runtime {

// A rectangle of the storage's matrices, whose rows are counted through all of them.
struct Block {
  uint64_t row, column, rows, columns;
};

// Fills memory with a block's rows, end to end. Several threads call it at once.
using BlockReader = FunctionRef<Status(const Block&, std::byte* into, int thread)>;

// Is given the stored bytes, in order.
using PackedBytes = FunctionRef<Status(std::span<const std::byte>)>;

class Packer {
 public:
  // As much as this is made before it is handed on.
  static constexpr uint64_t kRegionBytes = 32 << 20;

  explicit Packer(const Team& team, uint64_t region_bytes = kRegionBytes)
      : team_(team), region_bytes_(region_bytes) {}

  // `destination` starts as zeros, which become the padding. If it is null, the bytes last only
  // until `deliver` returns.
  Status pack(const Storage& storage, BlockReader read, std::byte* destination,
              PackedBytes deliver);

 private:
  // Whole panels of one matrix, or a part of one panel: in either case, bytes that are consecutive.
  struct Region {
    uint64_t matrix, first_panel, panels, first_step, steps;
  };

  Status pack_region(const Storage& storage, const Region& region, BlockReader read,
                     std::byte* into);

  const Team& team_;
  uint64_t region_bytes_;
  Mapping blocks_;  // one for each thread
  Mapping region_;
};

}  // namespace tenon::runtime
