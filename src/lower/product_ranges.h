// The least and the greatest of what a product's fusion makes, as dynamic quantization needs them.
// Each block finds its own on the way, and a second phase merges those.
#pragma once

#include <map>
#include <set>

#include "lower/fold.h"

namespace tenon::lower {

// The fusion's first result is the tensor, and the others are those of the Reduce of all of it.
class ProductRange {
 public:
  ProductRange(Kernel& k, const graph::Op& reduce, Shape blocks);

  // In the first phase: `make` makes the block, and gives each point of it to `store`.
  void in_block(const Index& block, const Kernel::Body& make);
  void store(const Index& point);

  void merge();

 private:
  Kernel& k_;
  const graph::Op& reduce_;
  Shape blocks_;
  std::vector<loops::BufferId> partials_;
  std::map<int, Totals> by_lanes_;  // since a block is finished in vectors of several widths
  std::set<int> used_lanes_;
};

}  // namespace tenon::lower
