// The attention ops that ONNX Runtime's optimizer writes into encoders, and into older decoders.

#include <cfloat>

#include "import/onnx/data_checks.h"
#include "import/onnx/ops/attention.h"
#include "import/onnx/ops/delegation.h"
#include "import/onnx/ops/products.h"
#include "import/onnx/ops/slices.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

// A length for each sequence. A start for each may follow, or else offsets that only a GPU reads.
Expr visible_by_lengths(const Node& node, const Attention& attention, Expr mask,
                        bool takes_starts) {
  const Dim batch = attention.shape()[0], count = mask.size(0);
  node.require_at_most(batch, count, "has {0} sequences, and lengths for {1}");
  const auto counts = [&](const Dim& size) { return iota(node.builder, {}, count - size) == 0; };
  const Expr has_starts = counts(takes_starts ? 2 * batch : -1);
  require_all(node, counts(batch) | has_starts | counts(3 * batch + 2),
              "has a mask whose length does not suit its batch");
  const Expr key = attention.key_position();
  const Expr is_before_end = key < by_batch(node, attention, slice(mask, 0, 0, batch));
  if (count == batch || !takes_starts) return is_before_end;
  const Expr starts = select(has_starts, slice(mask, 0, count - batch, batch), 0);
  return is_before_end & (key >= by_batch(node, attention, starts));
}

struct Masking {
  size_t mask, bias;  // the inputs
  bool takes_starts = false;
};

// What these ops share, once they have their heads. The first `past` keys come before the first
// query.
Attention masked_attention(const Node& node, const Exprs& heads, const Dim& past,
                           const Masking& masking) {
  Attention attention = make_attention(node, heads[0], heads[1], heads[2]);
  if (node.has(masking.mask)) {
    const Expr mask = node.indices(masking.mask);
    node.require(mask.rank() >= 1 && mask.rank() <= 3, "has a mask of rank {}; expected 1 to 3",
                 mask.rank());
    const Expr is_visible =
        mask.rank() == 1 ? visible_by_lengths(node, attention, mask, masking.takes_starts)
                         : insert_axis(mask.rank() == 2 ? insert_axis(mask, 1) : mask, 1) > 0;
    attention.hide_unless(node.broadcastable(is_visible, attention.shape()),
                          node.real("mask_filter_value", -10000));
  }
  if (node.has(masking.bias))
    attention.add_bias(node.broadcastable(node.input(masking.bias), attention.shape()));
  if (node.flag("unidirectional")) {
    const Expr query = attention.query_position();
    Expr is_visible = attention.key_position() <= query + number(query, past);
    // The last query sees every key, even if there are more new keys than queries.
    const Dim queries = attention.shape()[2];
    if (attention.shape()[3] != past + queries)
      is_visible = is_visible | (query == number(query, queries - 1));
    attention.hide_unless(is_visible);
  }
  return attention;
}

// From queries, keys and values side by side. The past has the keys and the values in one tensor.
Exprs attend_to_projection(const Node& node, Expr projected, size_t past, const Masking& masking) {
  node.require(!node.flag("do_rotary") && !node.flag("past_present_share_buffer"),
               "sets do_rotary or past_present_share_buffer, which only a GPU takes");
  if (node.has(masking.mask) && node.input(masking.mask).rank() == 1)
    require_all(node, node.indices(masking.mask) >= 0, "has a negative length in its mask");
  if (node.has(2)) projected = projected + node.vector_along(node.input(2), projected.shape(), 2);
  const Dims widths = node.has("qkv_hidden_sizes")
                          ? node.integers("qkv_hidden_sizes", 3, 1)
                          : Dims(3, node.divide(projected.size(2), 3, "features"));
  Exprs heads = cut_into(node, projected, 2, widths);
  for (Expr& x : heads) x = split_heads(node, x, node.positive("num_heads"));
  for (size_t i = 0; node.has(past) && i < 2; ++i) {
    node.require_equal(node.input(past, 5).size(0), 2,
                       "has {0} tensors in its past; expected keys and values");
    heads[i + 1] = join_pieces(node, {index_along(node.input(past), 0, i), heads[i + 1]}, 2);
  }
  const Expr y = merge_heads(
      masked_attention(node, heads, heads[1].size(2) - heads[0].size(2), masking).result());
  if (!node.wants(1)) return {y};
  return {y, join_pieces(node, {insert_axis(heads[1], 0), insert_axis(heads[2], 0)}, 0)};
}

Exprs packed_attention(Node& node) {
  const Expr projected = matrix_product(node, node.input(0, 3), node.input(1, 2)).value();
  return attend_to_projection(node, projected, 4, {.mask = 3, .bias = 5, .takes_starts = true});
}

Exprs quantized_attention(Node& node) {
  const Expr projected = as_op(node, "com.microsoft.MatMulIntegerToFloat",
                               {node.input(0, 3), node.input(1, 2), node.scalar(3), node.input(4),
                                optional_input(node, 6), optional_input(node, 7)});
  return attend_to_projection(node, projected, 8,
                              {.mask = 5, .bias = kAnyCount, .takes_starts = true});
}

// Where MultiHeadAttention and its form for beam searches have their inputs.
struct HeadInputs {
  size_t projection_bias, past_keys, past_length, beams;
  Masking masking;
};

// Keys and values that come in heads are a cache already, and get no bias.
Exprs biased_heads(const Node& node, size_t bias) {
  const Expr first = node.input(0, 3);
  Exprs all = node.has(1)
                  ? Exprs{first, node.input(1), node.input(2)}
                  : cut_into(node, first, 2, Dims(3, node.divide(first.size(2), 3, "features")));
  Dim start = 0;
  for (Expr& x : all) {
    if (x.rank() == 4) continue;
    node.require(x.rank() == 3, "takes {}; expected rank 3, or 4 for a cache", type_name(x));
    if (node.has(bias)) {
      node.require_at_most(start + x.size(2), node.input(bias, 1).size(0),
                           "needs {0} biases, and has {1}");
      x = x + broadcast(slice(node.input(bias), 0, start, x.size(2)), x.shape(), {2});
    }
    start = start + x.size(2);
    x = split_heads(node, x, node.positive("num_heads"));
  }
  return all;
}

// In a beam search, each old token of a sequence may lie in the cache of another of its group.
Expr follow_beams(const Node& node, Expr cache, Expr beams, const Dim& past) {
  const Dim width = beams.size(1);
  node.require_equal(beams.size(0) * width, cache.size(0), "has {0} beams, and {1} sequences");
  node.require_at_most(past, beams.size(2), "has a past of {0} tokens, and beams for {1}");
  const Expr old = reshape(slice(beams, 2, 0, past), {cache.size(0), past}).to(kI64);
  require_all_within(node, old, 0, width, "follows beam {}, of {}");
  const Shape shape = replaced(cache.shape(), 2, past);
  const Expr group = iota(node.builder, shape, floor_div(axis(0), width) * width);
  const Expr followed = gather_along(cache, 0, group + broadcast(old, shape, {0, 2}));
  return concatenate({followed, slice(cache, 2, past, cache.size(2) - past)}, 2);
}

// With a past length, the cache is a buffer that keeps its size.
Exprs attend_in_heads(const Node& node, const HeadInputs& inputs) {
  Exprs heads = biased_heads(node, inputs.projection_bias), present = heads;
  const bool has_past = node.has(inputs.past_keys);
  const bool is_buffer = has_past && node.has(inputs.past_length);
  const Dim past = is_buffer  ? node.size(inputs.past_length)
                   : has_past ? node.input(inputs.past_keys, 4).size(2)
                              : 0;
  for (size_t i = 1; has_past && i < 3; ++i) {
    const Expr old = node.input(inputs.past_keys + i - 1, 4);
    if (!is_buffer) {
      present[i] = heads[i] = join_pieces(node, {old, heads[i]}, 2);
      continue;
    }
    const Dim total = past + heads[i].size(2);
    node.require_at_most(0, past, "has a past of {1} tokens");
    node.require_at_most(total, old.size(2), "has {0} tokens, and a cache of {1}");
    const Expr fresh = node.conform(heads[i], replaced(old.shape(), 2, heads[i].size(2)));
    present[i] = scatter_along(old, 2, iota(node.builder, fresh.shape(), axis(2) + past), fresh);
    heads[i] = slice(present[i], 2, 0, total);
    if (node.has(inputs.beams))
      heads[i] = follow_beams(node, heads[i], node.input(inputs.beams, 3), past);
  }
  const Attention attention = masked_attention(node, heads, past, inputs.masking);
  Exprs results = {merge_heads(attention.result()), present[1], present[2]};
  // ONNX Runtime shows a score that lies in the future as finite.
  if (node.wants(3)) results.push_back(maximum(attention.logits(), -FLT_MAX));
  return results;
}

Exprs multi_head_attention(Node& node) {
  static_cast<void>(node.value(1));
  return attend_in_heads(node, {.projection_bias = 3,
                                .past_keys = 6,
                                .past_length = 8,
                                .beams = 9,
                                .masking = {.mask = 4, .bias = 5}});
}

Exprs decoder_masked_attention(Node& node) {
  node.require_equal(node.input(0, 3).size(1), 1, "has {0} new tokens; expected {1}");
  return attend_in_heads(node, {.projection_bias = 10,
                                .past_keys = 5,
                                .past_length = 7,
                                .beams = 9,
                                .masking = {.mask = 3, .bias = 4}});
}

constexpr OpDefinition kMicrosoftAttentionOps[] = {
    {"com.microsoft.Attention", packed_attention, 7,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional",
     WidenedFloats},
    {"com.microsoft.DecoderMaskedMultiHeadAttention", decoder_masked_attention, 11,
     "mask_filter_value num_heads output_qk past_present_share_buffer scale", WidenedFloats},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, 10,
     "mask_filter_value num_heads scale unidirectional", WidenedFloats},
    {"com.microsoft.QAttention", quantized_attention, 9,
     "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional"},
};

}  // namespace

OpFamily microsoft_attention_ops() { return kMicrosoftAttentionOps; }

}  // namespace tenon::onnx
