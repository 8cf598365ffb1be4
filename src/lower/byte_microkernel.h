// The innermost products of 8-bit integers. A lane takes four steps of depth at once.
#pragma once

#include "lower/microkernel.h"

namespace tenon::lower {

// Copies a block of the right operand into words of four steps, by word and column.
Product::Matrix interleave_bytes(Kernel& k, const Product& product, int64_t most_panels,
                                 int64_t most_depth);

// Both operands are i8 or ui8, and the sums are exact 32-bit integers. Makes one tile of them.
// `words` is the right operand as interleave_bytes leaves it, or else null.
void multiply_byte_tile(Kernel& k, const Product& product, const Product::Matrix& words,
                        RegisterTile tile, const Dim& first_row, const Dim& first_panel);

// Quantized rows times quantized panels, into f32 sums. Here `left` takes a row and a group,
// `right` a group and a panel, and both give the group's first word. `depth` counts groups.
void multiply_quantized_tile(Kernel& k, const Product& product, int weight_bits, RegisterTile tile,
                             const Dim& first_row, const Dim& first_panel);

}  // namespace tenon::lower
