// Reads the small text files in which Linux describes itself.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "runtime/base/text.h"

namespace tenon::runtime {

using Number = std::optional<uint64_t>;

// Nothing for "max" and "-1", which mean that there is no limit.
inline Number leading_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  uint64_t value = 0;
  const bool found =
      std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
  return found ? Number(value) : std::nullopt;
}

// A file of /proc or /sys. One that cannot be read is empty.
class SystemFile {
 public:
  SystemFile(std::string_view folder, std::string_view name) {
    const int descriptor = open(Text("{}/{}", folder, name).c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    size_ = std::max<ssize_t>(read(descriptor, contents_.data(), contents_.size()), 0);
    close(descriptor);
  }

  std::string_view text() const { return {contents_.data(), size_}; }
  Number number() const { return leading_number(text()); }

  // From the line "KEY NUMBER".
  Number field(std::string_view key) const {
    for (std::string_view rest = text(); !rest.empty();) {
      std::string_view line = take_until(rest, "\n");
      if (take_until(line, " ") == key) return leading_number(line);
    }
    return std::nullopt;
  }

 private:
  std::array<char, 4096> contents_;
  size_t size_ = 0;
};

}  // namespace tenon::runtime
