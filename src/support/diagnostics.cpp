#include "support/diagnostics.h"

#include <algorithm>
#include <string_view>

#include "support/line_index.h"

namespace tenon {
namespace {

// A line with a weight in it can be megabytes long, so only this much is shown around the caret.
constexpr size_t kExcerptRadius = 100;

size_t clamped_offset(const Location& location) {
  return std::min<size_t>(location.offset, location.file->contents.size());
}

size_t line_start(const Location& location) {
  return std::string_view(location.file->contents).substr(0, clamped_offset(location)).rfind('\n') +
         1;
}

bool continues_character(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

std::string excerpt(const Location& location) {
  const std::string& text = location.file->contents;
  const size_t offset = clamped_offset(location);
  const size_t line_end = std::min(text.find_first_of("\r\n", offset), text.size());
  size_t begin = std::max(line_start(location), offset - std::min(offset, kExcerptRadius));
  size_t end = std::min(line_end, offset + kExcerptRadius);
  while (begin < offset && continues_character(text[begin])) ++begin;
  while (end > offset && continues_character(text[end])) --end;

  std::string line = begin > line_start(location) ? "..." : "";
  std::string caret(line.size(), ' ');
  for (size_t i = begin; i < end; ++i) {
    line += static_cast<uint8_t>(text[i]) < ' ' ? ' ' : text[i];
    if (i < offset && !continues_character(text[i])) caret += ' ';
  }
  return fmt::format("\n{}{}\n{}^", line, end < line_end ? "..." : "", caret);
}

std::string report(const std::string& message, const Location& location) {
  if (location.file == nullptr) return "error: " + message;
  std::string text = fmt::format("{}: error: {}", LineIndex().full_name(location), message);
  if (location.file->is_text) text += excerpt(location);
  if (location.origin != 0)
    text += "\nnote: traced from " + location.file->origins[location.origin];
  return text;
}

}  // namespace

std::string to_string(const Location& location) { return LineIndex().name(location); }

Error::Error(const std::string& message, const Location& location)
    : std::runtime_error(report(message, location)),
      message_(message),
      has_location_(location.file != nullptr) {}

void report_bug(const char* file, int line, const std::string& message) {
  const std::string_view path = file;
  throw InternalError(fmt::format("{} ({}:{})", message, path.substr(path.rfind('/') + 1), line));
}

}  // namespace tenon
