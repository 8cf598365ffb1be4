#include "import/onnx/ops/attention.h"

#include "import/onnx/data_checks.h"
#include "import/onnx/ops/indexing.h"
#include "import/onnx/ops/slices.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

void apply_mask(const Node& node, Attention& attention) {
  const Expr mask = node.input_of_rank_at_least(3, 1);
  Shape whole = mask.shape();
  node.require_at_most(whole.back(), attention.shape()[3], "has a mask for {0} keys, and {1} keys");
  whole.back() = attention.shape()[3];
  const auto padded = [&](Expr x, Expr fill) {
    return node.broadcastable(pad(x, fill, whole), attention.shape());
  };
  if (mask.element().is_bool()) return attention.hide_unless(padded(mask, 0));
  attention.add_bias(padded(mask.to(attention.scores().element()), -HUGE_VAL));
}

Exprs attention_op(Node& node) {
  const bool is_flat = node.input(0).rank() == 3;
  const auto heads = [&](size_t input, std::string_view count) {
    return is_flat ? split_heads(node, node.input(input, 3), node.positive(count))
                   : node.input(input, 4);
  };
  const auto with_past = [&](size_t past, Expr x) {
    return node.has(past) ? join_pieces(node, {node.input(past, 4), x}, 2) : x;
  };
  const Expr keys = with_past(4, heads(1, "kv_num_heads")),
             values = with_past(5, heads(2, "kv_num_heads"));
  Attention attention = make_attention(node, heads(0, "q_num_heads"), keys, values);
  if (node.has(3)) apply_mask(node, attention);

  const Expr key = attention.key_position();
  Expr query = attention.query_position();
  if (node.has(4)) query = query + number(query, node.input(4).size(2));
  if (node.has(6)) {
    require_all_within(node, node.indices(6), 0, keys.size(2) + 1,
                       "has the sequence length {}, which has to be at least 0 and below {}");
    const Expr length = by_batch(node, attention, node.indices(6));
    query = query + length - number(query, attention.shape()[2]);
    attention.hide_unless(key < length);
  }
  if (node.flag("is_causal")) attention.hide_unless(key <= query);
  if (const int64_t left = node.integer("left_window_size", -1); left >= 0)
    attention.hide_unless(query - key <= left);
  if (const int64_t right = node.integer("right_window_size", -1); right >= 0)
    attention.hide_unless(key - query <= right);

  const auto sighted = [&](Expr x) {
    return node.has(3) || node.has(6) || node.has("left_window_size")
               ? select(attention.is_blind(x.shape()), 0, x)
               : x;
  };
  const int64_t mode = node.wants(3) ? node.integer("qk_matmul_output_mode", 0) : 0;
  node.require(mode >= 0 && mode <= 3, "has the qk_matmul_output_mode {}; expected 0 to 3", mode);
  const Expr shown = mode == 0   ? attention.scores()
                     : mode == 1 ? attention.capped_scores()
                     : mode == 2 ? attention.logits()
                                 : sighted(attention.weights());
  const Expr y = sighted(attention.result());
  return {is_flat ? merge_heads(y) : y, keys, values, shown};
}

Exprs rotary_embedding(Node& node) {
  const bool is_flat = node.input(0).rank() == 3;
  const Expr x =
      is_flat ? split_heads(node, node.input(0), node.positive("num_heads")) : node.input(0, 4);
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  const auto angles = [&](size_t input) {
    const Expr table = node.input_of_shape(input, node.input(1, node.has(3) ? 2 : 3).shape());
    const Expr all = node.has(3) ? look_up_rows(node, table, node.input(3, 2).to(kI64)) : table;
    const Dim half = floor_div(turned > 0 ? turned : x.size(3), 2);
    node.require_at_most(half, all.size(2), "turns {0} pairs, and has angles for {1}");
    return slice(all, 2, 0, half);
  };
  const Expr y = rotate(node, x, angles(1), angles(2), node.flag("interleaved"));
  return {is_flat ? merge_heads(y) : y};
}

constexpr OpDefinition kAttentionOps[] = {
    {"Attention", attention_op, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision",
     WidenedFloats},
    {"RotaryEmbedding", rotary_embedding, 4, "interleaved num_heads rotary_embedding_dim",
     WidenedFloats},
};

}  // namespace

Expr split_heads(const Node& node, Expr x, const Dim& heads) {
  return split_heads(x, heads, node.divide(x.size(2), heads, "features"));
}

Expr rotate(const Node& node, Expr x, Expr cosines, Expr sines, bool is_interleaved) {
  node.require_equal(cosines.size(1), x.size(2), "has {0} positions for {1} tokens");
  node.require_at_most(2 * cosines.size(2), x.size(3), "turns {0} features of {1}");
  const Shape angles = {x.size(0), x.size(2), cosines.size(2)};
  return rotate(x, node.broadcastable(cosines, angles), node.broadcastable(sines, angles),
                is_interleaved);
}

Attention make_attention(const Node& node, Expr queries, Expr keys, Expr values) {
  for (const Expr x : {keys, values}) {
    node.divide(queries.size(1), x.size(1), "query heads");
    node.require_equal(x.size(0), queries.size(0), "has batches of {0} and {1}");
  }
  node.require_at_most(1, keys.size(2), "has {1} keys; expected at least 1");
  const double scale = node.real("scale", 0);
  return {node.facts(),
          queries,
          keys,
          values,
          scale != 0 ? std::optional(scale) : std::nullopt,
          node.real("softcap", 0)};
}

Expr by_batch(const Node& node, const Attention& attention, Expr numbers) {
  return node.vector_along(numbers.to(kI64), attention.shape(), 0);
}

OpFamily attention_ops() { return kAttentionOps; }

}  // namespace tenon::onnx
