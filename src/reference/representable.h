// Which of a user's numbers an element type can stand for.
#pragma once

#include <optional>

#include "support/scalar.h"

namespace tenon::reference {

// The nearest value of a float type. Nothing if the number rounds to beyond the type's range, or is
// an infinity or a NaN that the type lacks.
std::optional<Scalar> nearest_float(ElementType type, double number);

// Nothing unless the integer type has that very value.
std::optional<Scalar> exact_integer(ElementType type, int64_t number);

}  // namespace tenon::reference
