// A function `main+a+b` is `main` with the inputs a and b, which have defaults, after its own.
#pragma once

#include <cstddef>
#include <string_view>

namespace tenon::abi {

struct BaseFunction {
  std::string_view name;
  size_t input_count;
};

// `input_name` gives a function's inputs by number. Most functions are their own base.
BaseFunction without_overrides(BaseFunction function, const auto& input_name) {
  for (auto& [name, count] = function; count > 0; --count) {
    const std::string_view last = input_name(count - 1);
    if (name.size() <= last.size() + 1 || !name.ends_with(last)) break;
    if (name[name.size() - last.size() - 1] != '+') break;
    name.remove_suffix(last.size() + 1);
  }
  return function;
}

}  // namespace tenon::abi
