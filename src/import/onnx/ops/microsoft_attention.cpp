// The attention ops of the com.microsoft domain, which ONNX Runtime's optimizer writes into models.

#include "import/onnx/data_checks.h"
#include "import/onnx/ops/attention.h"
#include "import/onnx/ops/indexing.h"
#include "import/onnx/ops/products.h"
#include "import/onnx/ops/slices.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

// A mask is a length for each sequence, perhaps followed by a start for each; or ones and zeros.
Expr visible_by_mask(const Node& node, const Attention& attention, Expr mask) {
  node.require(mask.rank() >= 1 && mask.rank() <= 3, "has a mask of rank {}; expected 1 to 3",
               mask.rank());
  if (mask.rank() > 1) return insert_axis(mask.rank() == 2 ? insert_axis(mask, 1) : mask, 1) > 0;
  const Dim batch = attention.shape()[0];
  const Expr key = attention.key_position();
  if (mask.size(0) != 2 * batch) return key < by_batch(node, attention, mask);
  return (key < by_batch(node, attention, slice(mask, 0, 0, batch))) &
         (key >= by_batch(node, attention, slice(mask, 0, batch, batch)));
}

// What Attention and MultiHeadAttention share, once they have their heads. The first `past` keys
// come before the first query.
Expr attend(const Node& node, const Exprs& heads, const Dim& past, size_t mask, size_t bias) {
  Attention attention = make_attention(node, heads[0], heads[1], heads[2]);
  if (node.has(mask))
    attention.hide_unless(
        node.broadcastable(visible_by_mask(node, attention, node.indices(mask)), attention.shape()),
        node.real("mask_filter_value", -10000));
  if (node.has(bias)) attention.add_bias(node.broadcastable(node.input(bias), attention.shape()));
  if (node.flag("unidirectional")) {
    const Expr query = attention.query_position();
    Expr is_visible = attention.key_position() <= query + number(query, past);
    // The last query sees every key, even if there are more new keys than queries.
    const Dim queries = attention.shape()[2];
    if (attention.shape()[3] != past + queries)
      is_visible = is_visible | (query == number(query, queries - 1));
    attention.hide_unless(is_visible);
  }
  return merge_heads(attention.result());
}

Exprs packed_attention(Node& node) {
  node.require(!node.flag("do_rotary") && !node.flag("past_present_share_buffer"),
               "sets do_rotary or past_present_share_buffer, which Tenon does not support");
  if (node.has(3) && node.input(3).rank() == 1)
    require_all(node, node.indices(3) >= 0, "has a negative length in its mask");
  Expr projected = matrix_product(node, node.input(0, 3), node.input(1, 2)).value();
  if (node.has(2)) projected = projected + node.vector_along(node.input(2), projected.shape(), 2);
  const Dims widths = node.has("qkv_hidden_sizes")
                          ? node.integers("qkv_hidden_sizes", 3, 1)
                          : Dims(3, node.divide(projected.size(2), 3, "features"));
  Exprs heads = cut_into(node, projected, 2, widths);
  for (Expr& x : heads) x = split_heads(node, x, node.positive("num_heads"));
  for (size_t i = 0; node.has(4) && i < 2; ++i) {
    node.require_equal(node.input(4, 5).size(0), 2,
                       "has {0} tensors in its past; expected keys and values");
    heads[i + 1] = join_pieces(node, {index_along(node.input(4), 0, i), heads[i + 1]}, 2);
  }
  const Expr y = attend(node, heads, heads[1].size(2) - heads[0].size(2), 3, 5);
  if (!node.wants(1)) return {y};
  return {y, join_pieces(node, {insert_axis(heads[1], 0), insert_axis(heads[2], 0)}, 0)};
}

Exprs multi_head_attention(Node& node) {
  Exprs heads;
  Dim first = 0;
  for (size_t i = 0; i < 3; ++i) {
    Expr x = node.input(i);
    if (i > 0 && x.rank() == 4) {
      heads.push_back(x);
      continue;
    }
    const Dim width = node.input(i, 3).size(2);
    if (node.has(3)) {
      node.require_at_most(first + width, node.input(3, 1).size(0),
                           "needs {0} biases, and has {1}");
      x = x + broadcast(slice(node.input(3), 0, std::exchange(first, first + width), width),
                        x.shape(), {2});
    }
    heads.push_back(split_heads(node, x, node.positive("num_heads")));
    if (i > 0 && node.has(5 + i)) heads[i] = join_pieces(node, {node.input(5 + i, 4), heads[i]}, 2);
  }
  if (node.has(4) && node.input(4).rank() == 1)
    node.require_equal(node.input(4).size(0), heads[0].size(0),
                       "has {0} lengths for {1} sequences");
  const Dim past = node.has(6) ? node.input(6, 4).size(2) : 0;
  return {attend(node, heads, past, 4, 5), heads[1], heads[2]};
}

// `positions` is [batch, length].
Expr rotate_to(const Node& node, Expr x, Expr positions, size_t cosines, bool is_interleaved) {
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  const auto angles = [&](size_t input) {
    const Expr all =
        look_up_rows(node, node.input_of_shape(input, node.input(cosines, 2).shape()), positions);
    if (turned <= 0) return all;
    node.require_at_most(turned / 2, all.size(2), "turns {0} pairs, and has angles for {1}");
    return slice(all, 2, 0, turned / 2);
  };
  return rotate(node, x, angles(cosines), angles(cosines + 1), is_interleaved);
}

Exprs microsoft_rotary_embedding(Node& node) {
  node.require(!node.flag("is_packed_batching") && node.real("scale", 1) == 1,
               "sets is_packed_batching or scale, which Tenon does not support");
  const bool is_flat = node.input(0).rank() == 3;
  Expr x = is_flat ? node.input(0) : node.input(0, 4);
  if (is_flat) {
    x = split_heads(node, x,
                    node.integer("num_heads", 0) != 0
                        ? node.positive("num_heads")
                        : node.divide(x.size(2), 2 * node.input(2, 2).size(1), "features"));
  }
  const Expr given = node.indices(1).to(kI64);
  const Expr positions =
      given.rank() == 2 ? given
                        : iota(node.builder, {1, x.size(2)}, axis(1)) + node.scalar(1).to(kI64);
  const Expr y = rotate_to(node, x, positions, 2, node.flag("interleaved"));
  return {is_flat ? merge_heads(y) : y};
}

// The cache may be longer than what it holds. Each sequence's new keys follow its own old ones.
Exprs group_query_attention(Node& node) {
  node.require(node.integer("smooth_softmax", 0) <= 0,
               "sets smooth_softmax, which Tenon does not support");
  const Dims counts = {node.positive("num_heads"), node.positive("kv_num_heads"),
                       node.positive("kv_num_heads")};
  Exprs heads;
  for (size_t i = 0; node.has(1) && i < 3; ++i)
    heads.push_back(split_heads(node, node.input(i, 3), counts[i]));
  if (heads.empty())
    heads =
        cut_into(node, split_heads(node, node.input(0, 3), counts[0] + 2 * counts[1]), 1, counts);

  const Shape tokens = {heads[0].size(0), heads[0].size(2)};
  const Dim total = node.size(6);
  node.require_at_most(max(tokens[1], 1), total, "has {0} new tokens, of {1} in all");
  const Dim room =
      node.has(3) ? node.facts().simplify(max(node.input(3, 4).size(2), total)) : total;
  require_all_within(node, node.indices(5), 0, room,
                     "has {} in its seqlens_k, which is out of range for a cache of {}");
  if (node.flag("do_rotary"))
    node.require_at_most(total, node.input(7, 2).size(0), "has {0} tokens, and angles for {1}");
  const Expr lengths = node.conform(ravel(node.indices(5)), {tokens[0]}).to(kI64) + 1;
  // A first prompt has no past, and may be padded beyond its length.
  const Expr is_prompt = iota(node.builder, {}, total - tokens[1]) == 0;
  const Expr past = select(is_prompt, 0, lengths - number(lengths, tokens[1]));
  require_all_within(node, past, 0, (node.has(3) ? node.input(3, 4).size(2) : 0) + 1,
                     "has a past of {} tokens, by its seqlens_k; expected at least 0 and below {}");
  const Expr positions = broadcast(past, tokens, {0}) + iota(node.builder, tokens, axis(1));
  for (size_t i = 0; node.flag("do_rotary") && i < 2; ++i)
    heads[i] = rotate_to(node, heads[i], node.has(9) ? node.input(9, 2).to(kI64) : positions, 7,
                         node.flag("rotary_interleaved"));
  for (const size_t i : {1, 2}) {
    const Expr fresh = node.conform(heads[i], {tokens[0], counts[i], tokens[1], heads[i].size(3)});
    Shape shape = fresh.shape();
    shape[2] = node.has(i + 2) ? node.input(i + 2, 4).size(2) : 0;
    const Expr old = node.has(i + 2) ? node.input_of_shape(i + 2, shape)
                                     : full(node.builder, shape, 0, fresh.element());
    // What lies beyond a sequence's end may be anything, and even a weight of 0 would spread a NaN.
    const Expr held =
        select(iota(node.builder, shape, axis(2)) < broadcast(past, shape, {0}), old, 0);
    shape[2] = room;
    heads[i] =
        scatter_along(pad(held, 0, shape), 2, broadcast(positions, fresh.shape(), {0, 2}), fresh);
  }

  Attention attention = make_attention(node, heads[0], heads[1], heads[2]);
  const Expr key = attention.key_position();
  const Expr query = attention.query_position() + by_batch(node, attention, past);
  attention.hide_unless((key <= query) & (key < by_batch(node, attention, lengths)));
  const int64_t window = node.integer("local_window_size", -1);
  if (window > 0) attention.hide_unless(query - key < window);
  if (node.has(10)) {
    const Expr bias = node.input(10, 4);
    attention.add_bias(node.broadcastable(
        pad(bias, 0, replaced(bias.shape(), 3, attention.shape()[3])), attention.shape()));
  }
  node.require(!node.has(11), "has a head_sink, which Tenon does not support");
  Expr y = merge_heads(attention.result());
  if (window > 0) {  // which may hold nothing but padding
    const Expr sees_a_key = positions - window + 1 < broadcast(lengths, tokens, {0});
    y = select(broadcast(sees_a_key, y.shape(), {0, 1}), y, 0);
  }
  return {y, heads[1], heads[2]};
}

constexpr OpDefinition kMicrosoftAttentionOps[] = {
    {"com.microsoft.Attention", packed_attention, 6,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes scale "
     "unidirectional",
     WidenedFloats},
    {"com.microsoft.GroupQueryAttention", group_query_attention, 12,
     "do_rotary kv_num_heads local_window_size num_heads rotary_interleaved scale smooth_softmax "
     "softcap",
     WidenedFloats},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, 8,
     "mask_filter_value num_heads scale unidirectional", WidenedFloats},
    {"com.microsoft.RotaryEmbedding", microsoft_rotary_embedding, 4,
     "interleaved is_packed_batching num_heads rotary_embedding_dim scale", WidenedFloats},
};

}  // namespace

OpFamily microsoft_attention_ops() { return kMicrosoftAttentionOps; }

}  // namespace tenon::onnx
