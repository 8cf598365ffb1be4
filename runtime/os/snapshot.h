// Bytes of a user's file at an address. Whatever happens to the file later, they stay as they are.
#pragma once

#include "runtime/os/lease.h"
#include "runtime/os/mapping.h"

namespace tenon::runtime {

class Snapshot {
 public:
  // Copying less than this takes a few milliseconds, and is not worth avoiding.
  static constexpr uint64_t kLeastShared = 16 << 20;

  // Maps the file's own pages, if it cannot change, or can be leased or cloned.
  bool share(const File& file, uint64_t offset, uint64_t bytes);
  // Shares them, or else copies them: to memory if they fit in `room`, or to a temporary file.
  Status take(const File& file, uint64_t offset, uint64_t bytes, uint64_t room = kLeastShared);

  std::span<const std::byte> bytes() const { return mapping_.bytes(); }
  bool is_in_memory() const { return is_in_memory_; }

  // Fails if the bytes were lost: the file was written to, and there was no room or time to copy
  // it.
  Status check() const;

  // As a Mapping's, and harmless for a copy in memory.
  void forget_file_pages() const;
  void expect_sparse_reads() const;

 private:
  Status copy_to_memory(const File& file, uint64_t offset, uint64_t bytes);
  Status copy_to_file(const File& file, uint64_t offset, uint64_t bytes);

  Mapping mapping_;
  mutable Lease lease_;
  bool is_in_memory_ = false;
};

}  // namespace tenon::runtime
