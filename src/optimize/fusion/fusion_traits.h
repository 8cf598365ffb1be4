// What fusion needs to know of each value from the ops before it.
#pragma once

#include "graph/analysis.h"

namespace tenon::optimize {

struct FusionTraits {
  // So cheap that each user makes it again: Views, dynamic slices, iotas, masks, scalar arithmetic,
  // the padding around windows, and dequantized bytes.
  bool is_free = false;
  // If it is made from iotas and scalars alone: the cost of one element.
  std::optional<int> generator_cost;
  // A product or attention computes it as it reads it. Such is cheap arithmetic on a weight, which
  // would be a second copy if it were stored.
  bool is_made_by_tile = false;
  // It ends a chain that starts at an anchor, and that nothing else uses.
  bool follows_anchor = false;
  // It is a Reduce, or elementwise work on one, so the kernel of that can make it.
  bool follows_reduction = false;
  // The same, of a Reduce of windows.
  bool follows_windows = false;
  // It is a function of an anchor's element and of constants alone, which may read that many times.
  bool is_activation = false;
  // The position of the last Scatter that would like to update it in place.
  std::optional<int> overwritten_at;
};

// A position counts ops in the order of graph::for_each_op.
graph::ValueMap<FusionTraits> find_fusion_traits(const graph::Function& function, bool recomputes);

}  // namespace tenon::optimize
