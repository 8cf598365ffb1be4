#include "support/line_index.h"

#include <algorithm>

namespace tenon {

LineIndex::Position LineIndex::position(const Location& location) {
  const std::string& text = location.file->contents;
  std::vector<size_t>& starts = line_starts_[location.file];
  if (starts.empty()) {
    starts.push_back(0);
    for (size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n', end + 1))
      starts.push_back(end + 1);
  }
  const size_t offset = std::min<size_t>(location.offset, text.size());
  const auto next = std::ranges::upper_bound(starts, offset);
  return {static_cast<size_t>(next - starts.begin()), offset - next[-1] + 1};
}

std::string LineIndex::name(const Location& location) {
  if (location.file == nullptr) return "";
  if (!location.file->is_text) return location.file->name;
  const auto [line, column] = position(location);
  return fmt::format("{}:{}:{}", location.file->name, line, column);
}

}  // namespace tenon
