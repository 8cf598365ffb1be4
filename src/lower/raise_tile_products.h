#pragma once

#include "loops/loops.h"

namespace tenon::lower {

// A scheduled kernel brings its own loops. This makes TileProducts of each that does nothing but
// add products of scalars and vectors to variables.
void raise_tile_products(loops::Function& function);

}  // namespace tenon::lower
