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

  // Null for an element of an array. Not for the root.
  const char* key() const { return path.back().data(); }
  // Null for a value of another kind.
  const char* string() const { return kind == String ? text.data() : nullptr; }

  Kind kind;
  std::span<const std::string_view> path;  // the keys that lead to it from the root
  std::string_view text;                   // of a number or a string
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
