// A function `main+a+b` is `main` with the inputs a and b, which have defaults, after its own.
// In the name of an input, `+` is spelled `%2B`, and `%` is spelled `%25`.
#pragma once

#include <cstddef>
#include <string_view>

namespace tenon::abi {

inline std::string_view spelling_in_override(const char& letter) {
  return letter == '+' ? "%2B" : letter == '%' ? "%25" : std::string_view(&letter, 1);
}

struct BaseFunction {
  std::string_view name;
  size_t input_count;
};

// `input_name` gives a function's inputs by number. Most functions are their own base.
BaseFunction without_overrides(BaseFunction function, const auto& input_name) {
  for (auto& [name, count] = function; count > 0; --count) {
    std::string_view rest = name, last = input_name(count - 1);
    for (; !last.empty() && rest.ends_with(spelling_in_override(last.back()));
         last.remove_suffix(1))
      rest.remove_suffix(spelling_in_override(last.back()).size());
    if (!last.empty() || rest.size() < 2 || !rest.ends_with('+')) break;
    rest.remove_suffix(1);
    name = rest;
  }
  return function;
}

}  // namespace tenon::abi
