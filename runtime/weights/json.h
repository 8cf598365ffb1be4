// JSON through RapidJSON, in the ways of using it that allocate nothing.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/base/function_ref.h"
#include "runtime/base/heap.h"

namespace tenon::runtime {

struct JsonValue {
  enum Kind : uint8_t { Object, Array, String, Number, Other };

  Kind kind;
  // The keys that lead to it from the root, each of which ends in a zero. A step into an array has
  // a key whose data is null.
  std::span<const std::string_view> path;
  // Of a number, or of a string, which ends in a zero.
  std::string_view text;
};

struct JsonText {
  const char* subject;         // for messages: "the index"
  uint64_t file_offset;        // of the characters
  std::span<char> characters;  // a zero follows them
};

// Visits each value, and an object or array after what it holds. Strings are decoded in place, so
// they last as long as the characters.
Status visit_json(const JsonText& json, FunctionRef<Status(const JsonValue&)> visit);

// With quotes and escapes.
Status append_json_string(std::string_view text, List<char>& out);

}  // namespace tenon::runtime
