// Gives tensors in files an address, at which they stay as they are.
#pragma once

#include "runtime/base/heap.h"
#include "runtime/os/snapshot.h"
#include "runtime/weights/weight_source.h"

namespace tenon::runtime {

class FileMappings {
 public:
  FileMappings() = default;
  FileMappings(const FileMappings&) = delete;
  ~FileMappings() { release(); }

  // For both of these, a tensor in memory has its own address.
  // Maps all of the tensor's file, once. The address is null if that file cannot be shared.
  Status share(const WeightSource& source, const std::byte*& address);
  // Maps the tensor alone, or else copies it.
  Status take(const WeightSource& source, const std::byte*& address);

  Status check() const;
  void forget_pages() const;
  void release();

 private:
  struct Entry {
    uint64_t device, inode;
    const char* path;
    Snapshot* snapshot;
  };

  Status add_entry(const WeightSource& source);

  Heap heap_;
  List<Entry> entries_;
};

}  // namespace tenon::runtime
