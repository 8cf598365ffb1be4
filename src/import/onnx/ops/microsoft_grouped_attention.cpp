// GroupQueryAttention, which keeps the cache of a decoder, and SparseAttention, which is a mask
// more.
//
// A cache may be longer than what it holds, and each sequence's new keys follow its own old ones.

#include "import/common/quantization.h"
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/attention.h"
#include "import/onnx/ops/delegation.h"
#include "import/onnx/ops/microsoft_rotary.h"
#include "import/onnx/ops/slices.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// Where the tokens of one call lie in their sequences.
struct DecodingStep {
  DecodingStep(const Node& node, Expr given_lengths, size_t total_input)
      : tokens({node.input(0, 3).size(0), node.input(0).size(1)}),
        total(node.size(total_input)),
        lengths(node.conform(ravel(given_lengths), {tokens[0]}).to(kI64)),
        is_prompt(iota(node.builder, {}, total - tokens[1]) == 0),
        past(select(is_prompt, 0, lengths - number(lengths, tokens[1]))),
        positions(broadcast(past, tokens, {0}) + iota(node.builder, tokens, axis(1))) {
    node.require_at_most(max(tokens[1], 1), total, "has {0} new tokens, of {1} in all");
  }

  Shape tokens;    // [batch, length]
  Dim total;       // the longest of the lengths, or more
  Expr lengths;    // with the new tokens
  Expr is_prompt;  // A first prompt has no past, and may be padded beyond its length.
  Expr past, positions;
};

class GroupedAttention {
 public:
  explicit GroupedAttention(const Node& node)
      : node_(node),
        step_(node, node.indices(Lengths).to(kI64) + 1, Total),
        window_(node.integer("local_window_size", -1)),
        slides_(node.flag("sliding_window_cache")),
        capacity_(node.has(PastKeys) ? node.input(PastKeys, 4).size(2) : 0),
        room_(node.facts().simplify(slides_ ? capacity_ + step_.tokens[1]
                                            : max(capacity_, step_.total))) {
    node.require(!node.has(QueryNorm) && !node.has(KeyNorm),
                 "normalizes its queries and keys, which only a GPU does");
    node.require(node.flag("causal", true) || window_ == -1, "has a window, and is not causal");
    check_lengths();
  }

  Exprs results() const {
    const Exprs heads = rotated(split_inputs());
    const Expr keys = extend_cache(PastKeys, encode(heads[1], KeyScale));
    const Expr values = extend_cache(PastValues, encode(heads[2], ValueScale));
    const Exprs made = attend(heads[0], decode(keys, KeyScale), decode(values, ValueScale));
    return join({made[0], evict(keys), evict(values)}, Exprs(made.begin() + 1, made.end()));
  }

 private:
  // clang-format off
  enum Input : uint8_t { Queries, Keys, Values, PastKeys, PastValues, Lengths, Total, Cosines, Sines,
                         Positions, Bias, Sinks, KeyScale, ValueScale, QueryNorm, KeyNorm };
  // clang-format on

  void check_lengths() const {
    if (slides_) {
      node_.require(window_ > 0 && !node_.wants(3),
                    "has a sliding cache, so it has to have a window, and cannot give its scores");
      node_.require_at_most(window_, capacity_, "has a window of {0}, and a cache of {1}");
      require_all(node_, step_.lengths >= number(step_.lengths, step_.tokens[1]),
                  "has a length in its seqlens_k that leaves no room for its new tokens");
      return;
    }
    require_all_within(node_, node_.indices(Lengths), 0, room_,
                       "has {} in its seqlens_k, which is out of range for a cache of {}");
    require_all_within(
        node_, step_.past, 0, capacity_ + 1,
        "has a past of {} tokens, by its seqlens_k; expected at least 0 and below {}");
  }

  Exprs split_inputs() const {
    const Dim shared = node_.positive("kv_num_heads");
    const Dims counts = {node_.positive("num_heads"), shared, shared};
    if (!node_.has(Keys))
      return cut_into(node_, split_heads(node_, node_.input(0), counts[0] + 2 * shared), 1, counts);
    Exprs heads;
    for (size_t i = 0; i < 3; ++i)
      heads.push_back(split_heads(node_, node_.input(i, 3), counts[i]));
    return heads;
  }

  // A first prompt counts on from the first of the positions that it is given.
  Exprs rotated(Exprs heads) const {
    if (!node_.flag("do_rotary")) return heads;
    node_.require_at_most(step_.total, node_.input(Cosines, 2).size(0),
                          "has {0} tokens, and angles for {1}");
    Expr positions = step_.positions;
    if (node_.has(Positions)) {
      const Expr given = node_.conform(node_.indices(Positions), step_.tokens).to(kI64);
      const Expr first = view(given, step_.tokens, {0, 0});
      positions = select(step_.is_prompt, first + positions, given);
    }
    for (Expr& x : std::span(heads).first(heads[1].size(2) == 0 ? 1 : 2))
      x = rotate_to(node_, x, positions, Cosines, node_.flag("rotary_interleaved"));
    return heads;
  }

  // A quantized cache holds bytes, or pairs of 4 bits that count from -8.

  int cache_bits() const {
    const auto kind = [&](std::string_view name) {
      return node_.choice(name, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    };
    const int64_t bits = node_.integer("kv_cache_bit_width", 0);
    node_.require(kind("k_quant_type") == kind("v_quant_type") &&
                      (kind("k_quant_type") == "NONE" ? bits == 0 : bits == 4 || bits == 8),
                  "has to quantize its keys and its values alike, to 4 or 8 bits, or neither");
    return static_cast<int>(bits);
  }

  Expr cache_scale(Input input, const Shape& shape) const {
    const Expr scale = ravel(node_.input(input));
    if (scale.size(0) == 1) return broadcast_to(scale, shape);
    return broadcast(reshape(node_.conform(scale, {shape[1] * shape[3]}), {shape[1], shape[3]}),
                     shape, {1, 3});
  }

  Expr encode(Expr x, Input scale) const {
    if (cache_bits() == 0) return x;
    const Expr steps = round_even(x / cache_scale(scale, x.shape()));
    if (cache_bits() == 8) return steps.to(kI8);
    const Shape pairs = join(replaced(x.shape(), 3, node_.divide(x.size(3), 2, "features")), {2});
    return pack(reshape((steps + 8).to(unsigned_integer(4)), pairs), kU8);
  }

  Expr decode(Expr cache, Input scale) const {
    if (cache_bits() == 0) return cache;
    const Expr steps = cache_bits() == 8
                           ? cache.to(kF32)
                           : unpack(cache, unsigned_integer(4), 2 * cache.size(3)).to(kF32) - 8;
    return steps * cache_scale(scale, steps.shape());
  }

  // How many tokens a sliding cache has dropped by a length. It drops all that it can at once, and
  // only when it is full.
  Expr dropped_by(Expr length) const {
    const Expr run = number(length, capacity_ - window_ + 1);
    return (maximum(length - number(length, capacity_), 0) + run - 1) / run * run;
  }

  // A layer that shares another's cache brings no keys of its own.
  Expr extend_cache(Input input, Expr fresh) const {
    const bool is_shared = fresh.size(2) == 0;
    Shape shape = {step_.tokens[0], fresh.size(1), capacity_, fresh.size(3)};
    const Expr old = node_.has(input) ? node_.input_of_shape(input, shape)
                                      : full(node_.builder, shape, 0, fresh.element());
    Expr kept = is_shared ? step_.lengths : step_.past;
    if (slides_) kept = kept - dropped_by(kept);
    // What lies beyond a sequence's end may be anything, and even a weight of 0 would spread a NaN.
    const Expr held =
        select(iota(node_.builder, shape, axis(2)) < broadcast(kept, shape, {0}), old, 0);
    const Expr cache = pad(held, 0, replaced(shape, 2, room_));
    if (is_shared) {
      node_.require(!slides_, "has a sliding cache, and no keys of its own");
      node_.require_at_most(step_.total, capacity_, "has {0} tokens, and a cache of {1}");
      return cache;
    }
    shape[2] = step_.tokens[1];
    const Expr rows = broadcast(kept, shape, {0}) + iota(node_.builder, shape, axis(2));
    return scatter_along(cache, 2, rows, node_.conform(fresh, shape));
  }

  Expr evict(Expr cache) const {
    if (!slides_) return cache;
    const Shape shape = replaced(cache.shape(), 2, capacity_);
    const Expr shift = dropped_by(step_.lengths) - dropped_by(step_.past);
    const Expr rows = iota(node_.builder, shape, axis(2)) + broadcast(shift, shape, {0});
    return select(rows < number(rows, room_), gather_along(cache, 2, rows), 0);
  }

  // Its columns count from the start of the sequence, even in a sliding cache.
  Expr bias_at(Expr key) const {
    const Expr bias = node_.input(Bias, 4);
    node_.require_at_most(step_.total, bias.size(3), "has {0} tokens, and a bias for {1}");
    if (!slides_) return pad(bias, 0, replaced(bias.shape(), 3, key.size(3)));
    return gather_along(node_.broadcast(bias, replaced(key.shape(), 3, bias.size(3))), 3, key);
  }

  // The result, and the scores if the node wants them. A sink is one more key, of zeros, which
  // every query sees. So the whole is still attention as the optimizer knows it.
  Exprs attend(Expr queries, Expr keys, Expr values) const {
    const bool has_sink = node_.has(Sinks) || node_.integer("smooth_softmax", 0) == 1;
    const auto with_sink = [&](Expr x) {
      return has_sink ? pad(x, 0, replaced(x.shape(), 2, room_ + 1)) : x;
    };
    Attention attention = make_attention(node_, queries, with_sink(keys), with_sink(values));
    const auto each = [&](Expr numbers) { return by_batch(node_, attention, numbers); };
    const Expr row = attention.key_position();
    const Expr key = slides_ ? row + each(dropped_by(step_.past)) : row;
    const Expr query = attention.query_position() + each(step_.past);
    Expr is_visible = key < each(step_.lengths);
    if (node_.flag("causal", true)) is_visible = is_visible & (key <= query);
    if (window_ > 0) is_visible = is_visible & (query - key < window_);

    Expr bias = node_.has(Bias) ? node_.broadcast(bias_at(key), key.shape()) : queries.like(0);
    if (has_sink) {
      const Expr is_sink = row == number(row, room_);
      is_visible = is_visible | is_sink;
      bias = select(is_sink,
                    node_.has(Sinks) ? node_.vector_along(node_.input(Sinks), row.shape(), 1) : 0,
                    bias);
    }
    attention.hide_unless(is_visible);
    if (node_.has(Bias) || node_.has(Sinks)) attention.add_bias(bias);

    Expr y = merge_heads(attention.result());
    if (window_ > 0) {  // which may hold nothing but padding
      const Expr sees_a_key =
          step_.positions - window_ + 1 < broadcast(step_.lengths, step_.tokens, {0});
      y = select(broadcast(sees_a_key, y.shape(), {0, 1}), y, 0);
    }
    const int64_t shown = node_.integer("qk_output", 0);
    node_.require(node_.wants(3) ? shown == 1 || shown == 2 : shown == 0,
                  "has the qk_output {}; expected 1 or 2 with a fourth output, and 0 without",
                  shown);
    if (shown == 0) return {y};
    const Expr scores =
        select(is_visible, shown == 1 ? attention.logits() : attention.weights(), 0);
    return {y, slice(scores, 3, 0, step_.total)};
  }

  const Node& node_;
  DecodingStep step_;
  int64_t window_;
  bool slides_;
  Dim capacity_;  // of the cache that it is given
  Dim room_;      // of the one that it attends to
};

// Gives [layouts, blocks, blocks] from compressed rows: where each starts, and the columns of all.
Expr sparse_layouts(const Node& node, Expr starts, Expr columns) {
  const Dim layouts = starts.size(0), blocks = starts.size(1) - 1;
  columns = node.conform(columns, {layouts, columns.size(1)}).to(kI64);
  const Shape pairs = join(columns.shape(), {blocks});
  const Expr ends = broadcast(slice(starts, 1, 1, blocks).to(kI64), pairs, {0, 2});
  const Expr rows =
      reduce(ScalarOp::Add, (ends <= iota(node.builder, pairs, axis(1))).to(kI64), {2});
  // The padding after the last row is dropped, as out of range.
  const Expr places =
      select(rows < number(rows, blocks), rows * number(rows, blocks) + columns, -1);
  const Expr marked = scatter_along(full(node.builder, {layouts, blocks * blocks}, 0, kBool), 1,
                                    places, full(node.builder, places.shape(), 1, kBool));
  return reshape(marked, {layouts, blocks, blocks});
}

// The heads take the layouts in turn.
Exprs sparse_attention(Node& node) {
  enum Input : uint8_t { Starts = 5, Columns, Total, Lengths, Cosines, Sines };
  const DecodingStep step(node, node.indices(Lengths), Total);
  const Expr layouts = sparse_layouts(node, node.input(Starts, 2), node.input(Columns, 2));
  const int64_t block = node.positive("sparse_block_size"), heads = node.positive("num_heads");
  node.divide(heads, layouts.size(0), "heads");
  node.require_at_most(step.total, layouts.size(1) * block, "has {0} tokens, and a layout for {1}");
  const Shape scores = {step.tokens[0], heads, step.tokens[1], step.total};
  const Expr is_visible =
      gather(layouts, {mod(axis(1), layouts.size(0)), 0, floor_div(axis(3), block)}, 1,
             broadcast(step.positions / block, scores, {0, 2}));
  return results_as(node, "com.microsoft.GroupQueryAttention",
                    {node.input(0), optional_input(node, 1), optional_input(node, 2), node.input(3),
                     node.input(4), step.lengths - 1, iota(node.builder, {}, step.total),
                     optional_input(node, Cosines), optional_input(node, Sines), std::nullopt,
                     select(is_visible, node.input(0).like(0), -HUGE_VAL)});
}

constexpr OpDefinition kMicrosoftGroupedAttentionOps[] = {
    {"com.microsoft.GroupQueryAttention",
     [](Node& node) { return GroupedAttention(node).results(); }, 16,
     "causal do_rotary k_quant_type kv_cache_bit_width kv_num_heads local_window_size num_heads "
     "qk_norm_epsilon qk_output rotary_interleaved scale sliding_window_cache smooth_softmax "
     "softcap v_quant_type",
     OpDefinition::WidenedFloats},
    {"com.microsoft.SparseAttention", sparse_attention, 11,
     "do_rotary kv_num_heads num_heads rotary_interleaved scale sparse_block_size",
     OpDefinition::WidenedFloats},
};

}  // namespace

OpFamily microsoft_grouped_attention_ops() { return kMicrosoftGroupedAttentionOps; }

}  // namespace tenon::onnx
