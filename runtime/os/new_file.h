// A file that is being written. Nobody sees it until it is whole.
#pragma once

#include "runtime/os/file.h"

namespace tenon::runtime {

class NewFile {
 public:
  NewFile() = default;
  NewFile(const NewFile&) = delete;
  // Unless it was published, the file vanishes. On Linux it does so even if the process is killed.
  ~NewFile();

  // In the folder of `path`, which it is to replace.
  Status create_for(const char* path);
  // In TMPDIR, or else in a folder that is on a disk. It is never published.
  Status create_temporary();

  // Fails now, rather than after minutes of work, if the disk lacks room.
  Status reserve(uint64_t bytes);
  Status write(uint64_t offset, std::span<const std::byte> bytes);
  Status publish();

  const File& file() const { return file_; }

 private:
  Status create_in(std::string_view folder);

  File file_;
  Text path_;
  Text partial_;  // its name until it is published
  bool has_name_ = false;
};

// Whether the path names this open file.
bool is_same_file(const char* path, const File& file);

}  // namespace tenon::runtime
