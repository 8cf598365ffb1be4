// Finds the elements that quantizing would spread over their whole group.
#pragma once

#include <cmath>
#include <cstring>
#include <span>
#include <string_view>

#include "runtime/portable/halves.h"

namespace tenon::runtime {

// Whether the magnitude of any element passes the test. `dtype` is one that can be quantized.
bool has_magnitude(std::string_view dtype, std::span<const std::byte> bytes, const auto& test) {
  const auto search = [&]<typename Element>(Element element) {
    bool is_found = false;
    for (size_t at = 0; at < bytes.size(); at += sizeof element) {
      std::memcpy(&element, bytes.data() + at, sizeof element);
      is_found |= test(std::fabs(static_cast<float>(element)));
    }
    return is_found;
  };
  return dtype == "f32"   ? search(float())
         : dtype == "f16" ? search(portable::Float16())
                          : search(portable::BFloat16());
}

}  // namespace tenon::runtime
