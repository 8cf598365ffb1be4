#include "memory_map.h"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace tenon::python {
namespace {

// "7f00-7f80 rw-p 00000000 fe:00 1234   /a/path"
MemoryMap::Area parse_area(const std::string& line) {
  MemoryMap::Area area{};
  std::istringstream fields(line);
  fields.imbue(std::locale::classic());
  char dash = 0;
  std::string access, offset, device;
  fields >> std::hex >> area.begin >> dash >> area.end >> access >> offset >> device;
  fields >> std::dec >> area.inode >> std::ws;
  std::getline(fields, area.path);
  area.is_shared = !access.ends_with('p');
  return area;
}

}  // namespace

std::span<const MemoryMap::Area> MemoryMap::areas_of(std::span<const std::byte> bytes) {
  if (areas_.empty()) {
    std::ifstream file("/proc/self/maps");
    for (std::string line; std::getline(file, line);) areas_.push_back(parse_area(line));
  }
  const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
  return {std::ranges::upper_bound(areas_, begin, {}, &Area::end),
          std::ranges::lower_bound(areas_, begin + bytes.size(), {}, &Area::begin)};
}

}  // namespace tenon::python
