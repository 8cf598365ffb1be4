// What a TileProduct means, and when a machine's own instruction could run it.
#pragma once

#include "loops/loops.h"

namespace tenon::loops {

// The portable target runs those whose vectors are a multiple of this long.
inline constexpr int kLanesOfPortableProduct = 16;

// The For that does the same. Its values are added to the function.
Instruction expand_tile_product(Function& function, Instruction product);

// Whether it is a product of two strided matrices, and nothing more: its region only prefetches,
// each operand moves by one stride at each step, and the right one's lanes are neighbours.
bool is_strided_product(const Function& function, const Instruction& product);

// From the start of its buffer.
Dim byte_offset(const Function& function, const Access& access);

}  // namespace tenon::loops
