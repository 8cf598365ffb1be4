// A regular file, open for reading.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/abi/file_kinds.h"
#include "runtime/base/function_ref.h"
#include "runtime/base/heap.h"
#include "runtime/base/status.h"

namespace tenon::runtime {

// A plain handle: whoever opens it closes it. Messages leave the path to the caller.
struct File {
  int descriptor = -1;
  uint64_t size = 0;

  // What the system said of it when it was opened.
  struct Stamp {
    int64_t modified, touched;  // in nanoseconds
    uint64_t links_and_mode, owners;
  } stamp{};
  uint64_t device = 0, inode = 0;
  const char* parked_at = nullptr;  // an absolute path

  Status open(const char* path);
  void close();

  // Gives up the descriptor, of which a process has few. Each use then opens `path` again, and
  // fails unless that is still this file.
  Status park(const char* path, Heap& heap);
  bool exists() const { return descriptor >= 0 || parked_at != nullptr; }
  // Gives `use` the file with a descriptor. Reading and mapping need one.
  Status while_open(FunctionRef<Status(const File&)> use) const;

  // Fills `into`, or fails. Several threads may read at once.
  Status read(uint64_t offset, std::span<std::byte> into) const;
  // Fails if it has been written to since it was opened as `path`, so that what was read may be a
  // mixture. One that was only renamed, removed or replaced is still whole.
  Status check_unchanged(const char* path) const;
  bool is_at(const char* path) const;
};

// Whether both paths lead to one file that exists.
bool is_same_file(const char* path, const char* other);

// The kind of what the path holds, for a message: "a GGUF file".
format::FileKind kind_of_file_at(const char* path);

}  // namespace tenon::runtime
