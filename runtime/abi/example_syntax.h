// How an example call is written: `FUNCTION: INPUT=[2,3] SIZE=5`, where `FUNCTION:` is optional.
// The runtime prints it, and the compiler's command line reads it.
#pragma once

#include <string_view>

namespace tenon::abi {

// A name with any of these stands in double quotes, and a backslash goes before the last two.
inline constexpr std::string_view kExampleSeparators = " \t\n=:\"\\";

void spell_example_name(std::string_view name, const auto& put) {
  const bool is_quoted = name.empty() || name.find_first_of(kExampleSeparators) != name.npos;
  if (is_quoted) put('"');
  for (const char c : name) {
    if (c == '"' || c == '\\') put('\\');
    put(c);
  }
  if (is_quoted) put('"');
}

}  // namespace tenon::abi
