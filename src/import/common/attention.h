// Attention and rotary embeddings, written out in the form that the optimizer fuses.
#pragma once

#include <cmath>
#include <optional>

#include "import/common/creation.h"

namespace tenon::importing {

// Between [batch, length, heads * width] and [batch, heads, length, width].
Expr split_heads(Expr x, const Dim& heads, const Dim& width);
Expr merge_heads(Expr x);

// Its tensors are [batch, heads, length, width]. Several query heads may share a key head. The
// scale is by default 1 / sqrt(width). A positive cap turns a score s into cap * tanh(s / cap).
class Attention {
 public:
  Attention(const Facts& facts, Expr queries, Expr keys, Expr values,
            std::optional<Expr> scale = {}, double cap = 0);

  Shape shape() const { return scores_.shape(); }  // [batch, heads, queries, keys]
  Expr query_position() const { return iota(scores_.builder(), shape(), axis(2)); }
  Expr key_position() const { return iota(scores_.builder(), shape(), axis(3)); }

  // These take anything that broadcasts to the scores.
  void add_bias(Expr bias);
  void hide_unless(Expr is_visible, double penalty = -HUGE_VAL);

  Expr scores() const { return scores_; }
  Expr capped_scores() const { return cap_ > 0 ? tanh(scores_ / cap_) * cap_ : scores_; }
  Expr logits() const { return bias_ ? capped_scores() + *bias_ : capped_scores(); }
  Expr weights() const;
  Expr result() const { return blend_values(weights()); }
  Expr blend_values(Expr weights) const;
  // Whether no key is visible, for each query, in a tensor of this shape.
  Expr is_blind(const Shape& shape) const;
  // Those of the queries, the keys and the values, from that of the result. There is no cap, and a
  // blind query counts as one whose result is 0.
  Exprs gradients(const Facts& facts, Expr incoming) const;

 private:
  Expr queries_, keys_, values_;
  Dim key_heads_;
  Expr scale_, scores_;
  double cap_;
  std::optional<Expr> bias_;
};

// Turns pairs of the first features of x, which is [batch, heads, length, width]. The angles are
// [batch or 1, length, pairs]. The two of a pair are neighbours if interleaved, or else `pairs`
// apart.
Expr rotate(Expr x, Expr cosines, Expr sines, bool is_interleaved);

}  // namespace tenon::importing
