#include "support/line_index.h"

#include <algorithm>

namespace tenon {

std::string_view without_private_folders(std::string_view path) {
  const size_t colon = path.find_first_of(": ");
  const bool has_drive_or_scheme =
      colon != path.npos && (colon == path.find(":/") || colon == path.find(":\\"));
  const bool is_private = path.find_first_of("/\\~") == 0 || has_drive_or_scheme ||
                          path.starts_with("../") || path.find("/../") != path.npos;
  return is_private ? path.substr(path.find_last_of("/\\") + 1) : path;
}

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
  return std::string(without_private_folders(full_name(location)));
}

std::string LineIndex::full_name(const Location& location) {
  if (location.file == nullptr) return "";
  if (!location.file->is_text) return location.file->name;
  const auto [line, column] = position(location);
  return fmt::format("{}:{}:{}", location.file->name, line, column);
}

std::string LineIndex::users_name(const Location& location) {
  return location.origin != 0 ? location.file->origins[location.origin] : full_name(location);
}

}  // namespace tenon
