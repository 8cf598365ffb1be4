#include "reference/representable.h"

#include <cmath>

namespace tenon::reference {

std::optional<Scalar> nearest_float(ElementType type, double number) {
  const Scalar scalar = Scalar::from_double(type, number);
  const double rounded = scalar.to_double();
  bool fits = std::isnan(number)   ? std::isnan(rounded)
              : std::isinf(number) ? rounded == number
                                   : std::isfinite(rounded);
  // A type with neither infinity nor NaN saturates. Half the number shows how it would have
  // rounded.
  if (fits && std::isfinite(number) && type.format().non_finite == NonFinite::None) {
    const double half = Scalar::from_double(type, std::abs(number) / 2).to_double();
    fits = 2 * half <= Scalar::highest(type).to_double();
  }
  return fits ? std::optional(scalar) : std::nullopt;
}

std::optional<Scalar> exact_integer(ElementType type, int64_t number) {
  const Scalar scalar = Scalar::from_int(type, number);
  return scalar.to_int() == number ? std::optional(scalar) : std::nullopt;
}

}  // namespace tenon::reference
