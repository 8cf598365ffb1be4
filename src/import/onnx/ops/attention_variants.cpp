// FlexAttention, whose scores pass through graphs of the model's own, and LinearAttention, which
// keeps a matrix for each head in place of its keys and values.
#include "import/common/control_flow.h"
#include "import/common/norms.h"
#include "import/common/products.h"
#include "import/onnx/ops/attention.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

Exprs flex_attention(Node& node) {
  const Attention attention =
      make_attention(node, node.input(0, 4), node.input(1, 4), node.input(2, 4));
  const auto modified = [&](std::string_view name, Expr x) {
    if (!node.has(name)) return x;
    const ElementType precision = node.element_type("softmax_precision", x.element());
    const Exprs made = node.translator.inline_graph(node.graph(name), {x.to(precision)});
    node.require(made.size() == 1, "has a {} with {} outputs; expected 1", name, made.size());
    return node.conform(made[0], x.shape()).to(x.element());
  };
  const Expr weights = softmax(modified("score_mod", attention.scores()), {3});
  return {attention.blend_values(modified("prob_mod", weights))};
}

// The state is [batch * heads, key width, value width].
Exprs linear_attention(Node& node) {
  enum Input : uint8_t { Queries, Keys, Values, Past, Decay, Rate };
  const std::string_view rule =
      node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  node.require(
      node.has(Decay) == rule.starts_with("gated") && node.has(Rate) == rule.ends_with("delta"),
      "has the update_rule {}; only gated rules take a decay, and only delta rules a beta", rule);
  const ElementType element = node.input(Queries, 3).element();
  const ElementType wide = accumulator_type(element);
  const Dim batch = node.input(Queries).size(0), length = node.input(Queries).size(1);
  const auto by_head = [&](Input input, const Dim& heads) {
    const Expr x = node.input_of_shape(input, {batch, length, node.input(input, 3).size(2)});
    return split_heads(node, x.to(wide), heads);
  };
  const int64_t heads = node.positive("kv_num_heads");
  const Dim group = node.divide(node.positive("q_num_heads"), heads, "query heads");
  Expr keys = by_head(Keys, heads), values = by_head(Values, heads);
  const Shape stated = {batch, heads, keys.size(3), values.size(3)};
  const Shape shape = {batch * heads, stated[2], stated[3]};
  // As [batch * heads, length, width].
  const auto merged = [&](Expr x, const Dim& width) {
    return reshape(node.broadcast(x, {batch, heads, length, width}), {shape[0], length, width});
  };
  const Expr queries = reshape(
      node.conform(by_head(Queries, heads * group), {batch, heads * group, length, shape[1]}),
      {shape[0], group, length, shape[1]});
  keys = merged(keys, shape[1]), values = merged(values, shape[2]);
  std::optional<Expr> decays, rates;
  if (node.has(Decay)) decays = exp(merged(by_head(Decay, heads), shape[1]));
  if (node.has(Rate))
    rates = merged(by_head(Rate, node.input(Rate, 3).size(2) == 1 ? 1 : heads), 1);

  const Exprs initial = {node.has(Past) ? reshape(node.input_of_shape(Past, stated), shape).to(wide)
                                        : full(node.builder, shape, 0, wide),
                         full(node.builder, {shape[0], group, length, shape[2]}, 0, wide)};
  // One pass over the old state gives what both the key and the queries find in it.
  const Step step = [&](Expr time, const Exprs& before) {
    const auto now = [&](Expr x) { return stored(take(x, x.rank() - 2, time)); };
    const Expr key = now(keys), asked = now(queries);
    const Expr decay = decays ? now(*decays) : full(node.builder, key.shape(), 1, wide);
    const Expr probes = rates ? concatenate({asked, insert_axis(key, 1)}, 1) : asked;
    const Expr found =
        stored(dot(probes * unreduce(decay, probes.shape(), {1}), before[0], {{0}, {0}, {2}, {1}}));
    Expr value = now(values);
    if (rates)
      value =
          stored((value - index_along(found, 1, group)) * broadcast_to(now(*rates), value.shape()));
    const Expr old = slice(found, 1, 0, group), matches = dot(asked, key, {{0}, {0}, {2}, {1}});
    const Expr answer =
        old + unreduce(matches, old.shape(), {2}) * unreduce(value, old.shape(), {1});
    return Exprs{before[0] * unreduce(decay, shape, {2}) +
                     unreduce(key, shape, {2}) * unreduce(value, shape, {1}),
                 put(before[1], 2, time, answer)};
  };
  const Exprs last = length == 1 ? step(iota(node.builder, {}, 0), initial)
                                 : repeat(node.builder, length, initial, step);
  const double scale = node.real("scale", 0);
  const Expr y = merge_heads(reshape(last[1], {batch, heads * group, length, shape[2]}));
  return {(y * (scale != 0 ? Expr(scale) : 1 / sqrt(number(y, shape[1])))).to(element),
          reshape(last[0], stated).to(node.has(Past) ? node.input(Past).element() : element)};
}

constexpr OpDefinition kAttentionVariantOps[] = {
    {"LinearAttention", linear_attention, 6,
     "chunk_size kv_num_heads q_num_heads scale update_rule", OpDefinition::Floats},
    {"ai.onnx.preview.FlexAttention", flex_attention, 3,
     "prob_mod scale score_mod softmax_precision", OpDefinition::WidenedFloats},
};

}  // namespace

OpFamily attention_variant_ops() { return kAttentionVariantOps; }

}  // namespace tenon::onnx
