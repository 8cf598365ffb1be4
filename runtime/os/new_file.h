// A file that is being written. Nobody sees it until it is whole.
#pragma once

#include "runtime/os/file.h"

namespace tenon::runtime {

class NewFile {
 public:
  NewFile() = default;
  NewFile(const NewFile&) = delete;
  // Unless it was published, the file vanishes. On Linux it does so even if the process is killed,
  // but for the instant in which it replaces another.
  ~NewFile();

  // To replace what `path` leads to, and with that file's owner and permissions.
  Status create_for(const char* path);
  // The same, but a device or a pipe is opened as it is. Those take only `append`.
  Status create_or_open(const char* path);
  // For a cache: only this user can read it, and publishing it does not wait for the disk. A
  // draft that a killed process leaves has the path's extension, by which the cache can clear it.
  Status create_private(const char* path);

  // These are never published. The first is in TMPDIR, or else in a folder that is on a disk.
  Status create_temporary();
  Status create_in_memory();
  // A temporary file that shares the blocks of another, where the file system can do that.
  Status create_clone(const File& original);

  // Fails now, rather than after minutes of work, if the disk lacks room.
  Status reserve(uint64_t bytes);
  Status write(uint64_t offset, std::span<const std::byte> bytes);
  Status append(std::span<const std::byte> bytes);
  Status publish();

  const File& file() const { return file_; }

 private:
  enum Kind : uint8_t { Durable, Disposable, Stream };

  Status create_beside_path(unsigned mode);
  Status create_in(std::string_view folder, unsigned mode);

  File file_;
  Kind kind_ = Durable;
  Text path_;
  Text partial_;  // its name until it is published
  bool has_name_ = false;
};

// Whether the path leads to what must be written to and cannot be replaced: a device, a pipe, or
// through /dev/fd a file that has no name.
bool is_stream(const char* path);

}  // namespace tenon::runtime
