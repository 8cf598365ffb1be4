// Attention and rotary embeddings, written out in the form that the optimizer fuses.
#pragma once

#include <cmath>

#include "import/onnx/node.h"

namespace tenon::onnx {

// Between [batch, length, heads * width] and [batch, heads, length, width].
Expr split_heads(const Node& node, Expr x, const Dim& heads);
Expr merge_heads(Expr x);

// Its tensors are [batch, heads, length, width]. Several query heads may share a key head.
class Attention {
 public:
  Attention(const Node& node, Expr queries, Expr keys, Expr values);

  const Shape& shape() const { return shape_; }  // of the scores
  // Positions within the scores.
  Expr query_position() const { return iota(node_.builder, shape_, axis(2)); }
  Expr key_position() const { return iota(node_.builder, shape_, axis(3)); }
  Expr by_batch(Expr numbers) const { return node_.vector_along(numbers.to(kI64), shape_, 0); }

  // These take anything that broadcasts to the scores.
  void add_bias(Expr bias);
  void hide_unless(Expr is_visible, double penalty = -HUGE_VAL);

  Expr scores() const { return scores_; }
  Expr capped_scores() const;
  Expr logits() const;  // capped, and then masked
  Expr weights() const;
  Expr result() const;
  // Whether no key is visible, for each query, in a tensor of this shape.
  Expr is_blind(const Shape& shape) const;

 private:
  const Node& node_;
  Shape shape_;
  Expr scores_, values_;
  std::optional<Expr> bias_;
};

// x is [batch, heads, length, width]. The angles are [batch or 1, length, turned width / 2].
Expr rotate(const Node& node, Expr x, Expr cosines, Expr sines, bool is_interleaved);

}  // namespace tenon::onnx
