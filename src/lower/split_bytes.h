// Without VNNI, x86's quickest product of bytes adds each two neighbouring products in 16 bits, and
// saturates. It cannot if the two weights sum to within 128 of zero, as nearly all trained ones do.
// A block of a weight is copied so that all do: a line of words that has a larger pair is split
// into its even bytes, which stay in place, and its odd ones, which a tile takes afterwards.
#pragma once

#include "lower/microkernel.h"
#include "plan/factors.h"

namespace tenon::lower {

// Each function takes a product that reads unsigned bytes and an interleaved weight where they lie.
class SplitBytes {
 public:
  SplitBytes(Kernel& k, const plan::Factors& factors, int64_t most_panels, int64_t most_depth);

  // Whether few enough lines would be split, to judge by the first panel.
  Value is_worthwhile(const Product& product) const;
  void copy(const Product& product) const;
  // By row, and then by panel.
  Values sum_tile(Product product, RegisterTile tile, const Dim& first_row,
                  const Dim& first_panel) const;

 private:
  Value has_large_pair(Value line) const;

  Kernel& k_;
  const plan::Factors& factors_;
  // By panel: its lines, the odd bytes of some, the numbers of those, and how many they are.
  loops::BufferId lines_, odd_lines_, numbers_, counts_;
};

}  // namespace tenon::lower
