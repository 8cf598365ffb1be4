// Users' names may hold any bytes. Those of symbols and of C may not.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>

namespace tenon::codegen {

// Replaces all but ASCII letters and digits with "_". The result may start with a digit.
inline std::string to_identifier(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return c > 127 || !std::isalnum(c); }, '_');
  return name;
}

}  // namespace tenon::codegen
