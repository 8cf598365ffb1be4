// How types widen, and how they are stored.
#pragma once

#include <fmt/core.h>

#include "support/element_type.h"
#include "tenon/kernel.h"

namespace tenon::kernel {

// An integer or fixed-point type of an expression, which may be far wider than a tensor's.
Type exact_type(bool is_signed, int64_t integer_bits, int64_t fraction = 0);

// The integer type of the same bits.
inline Type raw(const Type& type) { return exact_type(type.is_signed(), type.bits); }

// The narrowest type that holds every value of both. Either both are floats, or neither is.
Type common_type(const Type& a, const Type& b);

// Refuses a type that no tensor can have.
void require_storable(const Type& type, const std::string& tensor);

// An element lies in the narrowest machine type that holds it, extended as its sign says. One that
// is wider than 64 bits takes a last axis of `words`, a power of two, the lowest first.
struct Storage {
  ElementType element;
  int words = 1;
  int64_t bytes() const { return element.bytes() * words; }
};
Storage storage_of(const Type& type);

// The inverse of to_string, apart from structs.
std::optional<Type> parse_type(const std::string& text);

}  // namespace tenon::kernel

template <>
struct fmt::formatter<tenon::kernel::Type> : fmt::formatter<fmt::string_view> {
  auto format(const tenon::kernel::Type& type, format_context& context) const {
    return formatter<string_view>::format(to_string(type), context);
  }
};
