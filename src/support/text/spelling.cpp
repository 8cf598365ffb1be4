#include "support/text/spelling.h"

#include <fmt/core.h>

#include <algorithm>

namespace tenon {

std::string escape(std::string_view text) {
  std::string result;
  for (const unsigned char c : text) {
    if (c == '\n') {
      result += "\\n";
    } else if (c < ' ' || c == 0x7f) {
      result += fmt::format("\\x{:02x}", c);
    } else {
      if (c == '"' || c == '\\') result += '\\';
      result += static_cast<char>(c);
    }
  }
  return result;
}

std::string spell_name(std::string_view name) {
  const bool is_word = !name.empty() && std::ranges::all_of(name, is_word_character);
  return is_word ? std::string(name) : quote(name);
}

}  // namespace tenon
