// The innermost products with a weight whose codes come in groups that share a scale.
#pragma once

#include "lower/microkernel.h"
#include "plan/factors.h"

namespace tenon::lower {

// How far ahead a panel is asked for: about what memory delivers while one request is under way.
inline constexpr int64_t kPrefetchGroups = 2;

// An element is (code - zero) * scale. A group of a panel has as many lines of words as a code has
// bits.
struct GroupedPanels {
  using Parameter = std::function<Value(const Dim& group, const Dim& panel)>;  // in f32

  ElementType codes;
  std::function<Address(const Dim& group, const Dim& panel, const Dim& line)> line;
  Parameter scale;
  Parameter zero;  // or else this:
  int constant_zero = 0;
};

// Quantized rows, of so many planes, into f32 sums. Here `left` takes a row and a group, and gives
// the group's first word.
void multiply_group_tile(Kernel& k, const Product& product, const GroupedPanels& right,
                         const plan::Factors& factors, int planes, RegisterTile tile,
                         const Dim& first_row, const Dim& first_panel);

// The next two are for rows of floats, and codes that run through each word from its lowest bits.

// The codes become floats in registers.
void multiply_decoded_tile(Kernel& k, const Product& product, const GroupedPanels& right,
                           RegisterTile tile, const Dim& first_row, const Dim& first_panel);
// The elements, in plain panels of scratch.
Product::Matrix decode_block(Kernel& k, const GroupedPanels& right, const Dim& panels,
                             const Dim& depth, int64_t most_panels, int64_t most_depth);

}  // namespace tenon::lower
