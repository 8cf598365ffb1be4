// How the texts of both IRs write strings and names. scanner.h reads them back.
#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace tenon {

constexpr bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '.';
}

// On one line, with \", \\, \n, and \xHH for the other control characters.
std::string escape(std::string_view text);
inline std::string quote(std::string_view text) { return '"' + escape(text) + '"'; }

// A word stays as it is, and any other name is quoted.
std::string spell_name(std::string_view name);

// Names need not be unique, so one that repeats gets its number as a suffix: x, y, x#2.
template <typename Named>
std::vector<std::string> spell_names(const std::vector<Named>& items) {
  std::vector<std::string> labels;
  std::unordered_set<std::string_view> seen;
  for (const Named& item : items) {
    const bool is_first = seen.insert(item.name).second;
    labels.push_back(spell_name(item.name) + (is_first ? "" : "#" + std::to_string(labels.size())));
  }
  return labels;
}

}  // namespace tenon
