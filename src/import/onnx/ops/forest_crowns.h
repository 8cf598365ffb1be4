// The crown of a tree is its splits that are more than some height above their leaves. Testing all
// of them, for a vector of samples, takes no gather. Then what is left of each tree is equally
// short, however lopsided the tree.
#pragma once

#include "import/onnx/node.h"
#include "import/onnx/ops/forest.h"

namespace tenon::onnx {

class Crowns {
 public:
  // Chooses the height that costs least. Adds the splits just below the crowns to the table.
  Crowns(Builder& builder, SplitTable& table, const std::vector<SplitTable::Split>& roots,
         ElementType element);

  int64_t height_below() const { return height_below_; }

  // From [blocks, columns, samples], [blocks, trees, samples]: where in the table each sample
  // leaves each crown.
  Expr exits(Expr columns) const;

 private:
  int64_t height_below_, first_exit_;
  // [trees, splits], in preorder. A crown's exits are numbered from the left, and a split has those
  // from `first` on, of which those from `middle` on are to its right.
  Expr column_ = 0, threshold_ = 0, first_ = 0, middle_ = 0;
};

}  // namespace tenon::onnx
