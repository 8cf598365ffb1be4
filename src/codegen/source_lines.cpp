#include "codegen/source_lines.h"

#include <charconv>

namespace tenon::codegen {
namespace {

// "model.py:12:8"
SourceLine parse_origin(std::string_view origin) {
  const size_t colon = origin.rfind(':', origin.rfind(':') - 1);
  SourceLine place = {origin.substr(0, colon), 0};
  std::from_chars(&origin[colon + 1], origin.data() + origin.size(), place.line);
  return place;
}

// Text that never was a file has a name such as "<stdin>".
bool can_be_opened(const SourceFile& file) { return file.is_text && !file.name.starts_with('<'); }

}  // namespace

SourceLine SourceLines::find(const Location& location) const {
  const auto [path, line] = find_as_given(location);
  return {keeps_folders_ ? path : without_private_folders(path), line};
}

SourceLine SourceLines::find_as_given(const Location& location) const {
  const SourceFile* file = location.file;
  if (file == nullptr) return {"<unknown>", 0};
  if (!can_be_opened(*file) && location.origin != 0) {
    return parse_origin(file->origins[location.origin]);
  }
  if (!file->is_text) return {file->name, 0};
  const std::scoped_lock lock(mutex_);
  return {file->name, static_cast<unsigned>(index_.position(location).line)};
}

}  // namespace tenon::codegen
