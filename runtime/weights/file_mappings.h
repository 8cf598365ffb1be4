// Gives tensors in files an address. Each file is mapped once, whole and read-only.
#pragma once

#include "runtime/heap.h"
#include "runtime/os/mapping.h"
#include "runtime/weights/weight_source.h"

namespace tenon::runtime {

class FileMappings {
 public:
  FileMappings() = default;
  FileMappings(const FileMappings&) = delete;
  ~FileMappings() { release(); }

  // A tensor in memory has its own address. The files must stay open between calls.
  Status locate(const WeightSource& source, const std::byte*& address);

  void forget_pages() const;
  void release();

 private:
  struct Entry {
    int descriptor;
    Mapping* mapping;
  };

  List<Entry> entries_;
};

}  // namespace tenon::runtime
