// What lies behind the addresses of this process.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tenon::python {

// It is read when it is first asked, and says what was so then.
class MemoryMap {
 public:
  struct Area {
    uintptr_t begin, end;
    bool is_shared;
    uint64_t inode;  // 0 unless it maps a file
    std::string path;
  };

  // Those that the bytes reach into. Outside Linux there are none.
  std::span<const Area> areas_of(std::span<const std::byte> bytes);

 private:
  std::vector<Area> areas_;
};

}  // namespace tenon::python
