// Copies a block of a product's right operand into the words that a dot instruction takes.
#pragma once

#include "lower/microkernel.h"

namespace tenon::lower {

// Lanes of the two in turn.
Value interleave(Kernel& k, Value even, Value odd);

// From words of four bytes, the first two of each or the last two, as i16.
Value widen_pairs(Kernel& k, Value words, ElementType byte, int half);

// The product's right operand has plain panels, or else interleaved bytes, which become i16. A last
// word is filled with zeros.
Product::Matrix copy_into_words(Kernel& k, const Product& product, bool is_interleaved,
                                ElementType factor, int64_t most_panels, int64_t most_depth);

}  // namespace tenon::lower
