// The files of a ZIP archive that is in memory, each as the range in which it lies.
//
// libzip and libarchive do not tell where a file lies, and Debian 12's minizip misreads ZIP64.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::aten {

struct ZipEntry {
  std::string_view path;
  std::string_view bytes;  // as they are stored
  enum Method : uint16_t { Stored = 0, Deflated = 8 } method;
  bool is_encrypted;
  uint32_t checksum;  // CRC-32, of the contents
};

std::vector<ZipEntry> list_zip(std::string_view archive);

// The contents of one that is not Stored.
std::string inflated(const ZipEntry& entry);

[[noreturn]] void refuse_damaged_zip(std::string_view part);

}  // namespace tenon::aten
