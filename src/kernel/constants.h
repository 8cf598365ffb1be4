// Stores that the compiler does itself: of literals, and of the elements of tables.
#pragma once

#include "kernel/node.h"

namespace tenon::kernel {

// The type that a float is stored through. One that becomes a plain integer goes toward zero and
// saturates, as in the rest of Tenon, and fixed point does as its type says.
Type modes_for_float(Type type);

// The bits that storing x gives, extended as the type's sign says. Nothing unless x is a literal
// and the type has at most 64 bits.
std::optional<uint64_t> stored_bits(const Expr& x, const Type& type);

}  // namespace tenon::kernel
