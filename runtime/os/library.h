// The system loader. Debuggers, profilers and sanitizers know of the code that it places.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/base/status.h"

namespace tenon::runtime {

// Loads a library for good, as dlopen finds it, and gives one of its symbols.
Status find_in_library(const char* path, const char* symbol, void*& address);

class Library {
 public:
  Library() = default;
  Library(const Library&) = delete;
  ~Library();

  // Loads an ELF shared object, once. `hash` is of the image, and names its file.
  Status open(std::span<const std::byte> image, uint64_t hash, bool has_writable_data);

  // Where the image's virtual address 0 is.
  std::byte* base() const { return base_; }

 private:
  void* handle_ = nullptr;
  std::byte* base_ = nullptr;
};

}  // namespace tenon::runtime
