// Files in a folder, by key, within a bound. Any number of processes may use it at once, and any
// may be killed: a file appears whole or not at all.
//
// A cache only saves time, so one that cannot be read or written is as good as empty.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tenon {

class CacheFolder {
 public:
  CacheFolder(std::filesystem::path path, uint64_t most_bytes);

  // `key` is 64 hexadecimal digits. What is not there is empty.
  std::string find(const std::string& key) const;
  // Makes room by removing the files that were used longest ago.
  void store(const std::string& key, std::string_view contents) const;

 private:
  std::filesystem::path path_;
  uint64_t most_bytes_;
};

}  // namespace tenon
