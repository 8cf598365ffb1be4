// What the integers that store a kernel's type may hold.
#pragma once

#include <charconv>
#include <string_view>

namespace tenon::runtime {

struct IntegerFormat {
  // Of a port's format, such as "Int(5)" or "UFixed(12, 4)".
  explicit IntegerFormat(std::string_view name) : is_signed(!name.starts_with('U')) {
    name.remove_prefix(name.find('(') + 1);
    std::from_chars(name.data(), name.data() + name.size(), bits);
  }

  bool is_signed;
  size_t bits = 0;  // if the name is no such type's
};

}  // namespace tenon::runtime
