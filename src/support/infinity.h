#pragma once

#include "support/element_type.h"

namespace tenon {

// Masks often have a float type's lowest number in place of an infinity. This is the least
// magnitude that is taken for one.
inline double least_infinity(ElementType type) { return type == kF16 ? 65504 : 0x1p127; }

}  // namespace tenon
