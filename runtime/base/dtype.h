// Element types, as far as the runtime needs to know them.
#pragma once

#include <cstdint>
#include <string_view>

namespace tenon::runtime {

struct Dtype {
  enum Kind : uint8_t { Bool, Signed, Unsigned, Float, Complex };

  const char* name;  // MLIR's
  Kind kind;
  int bits;
  std::string_view safetensors_name;  // empty unless that format stores it as we do

  uint64_t bytes() const { return (bits + 7) / 8; }
  uint64_t alignment() const { return kind == Complex ? bytes() / 2 : bytes(); }
  bool is_integer() const { return kind == Signed || kind == Unsigned; }
};

// Null if there is no such type.
const Dtype* find_dtype(std::string_view name);
const Dtype* find_safetensors_dtype(std::string_view name);

}  // namespace tenon::runtime
