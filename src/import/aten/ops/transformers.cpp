// What nn.MultiheadAttention and nn.TransformerEncoderLayer become in inference.
#include <array>

#include "import/aten/ops/table.h"
#include "import/common/attention.h"
#include "import/common/matmul.h"
#include "import/common/norms.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

constexpr int64_t kMaskOfPadding = 1;  // [batch, keys]; the other kinds broadcast to the scores

Expr project(const Node& node, Expr x, Expr weight, Expr bias) {
  const Expr product = matrix_product(node, x, swap_axes(weight, 0, 1)).value(node.math_type());
  return product + node.broadcast(bias.to(product.element()), product.shape());
}

Expr project(const Node& node, Expr x, Node::Name weight, Node::Name bias) {
  return project(node, x, node.tensor(weight, 2), node.tensor(bias, 1));
}

// `inputs` are what the queries, the keys and the values are made from.
Attention multi_head_attention(const Node& node, const Exprs& inputs, int64_t heads) {
  const Dim features = node.size("embed_dim"), width = node.divide(features, heads, "features");
  const Expr weights = node.conform(node.tensor("qkv_weight"), {3 * features, features});
  const Expr biases = node.conform(node.tensor("qkv_bias"), {3 * features});
  const auto part = [&](int number) {
    const auto third = [&](Expr all) { return slice(all, 0, number * features, features); };
    return split_heads(project(node, inputs[number], third(weights), third(biases)), heads, width);
  };
  Attention attention(node.facts(), part(0), part(1), part(2));
  if (!node.has("mask")) return attention;
  Expr is_hidden = node.tensor("mask").to(kBool);
  if (node.integer("mask_type", 0) == kMaskOfPadding && is_hidden.rank() == 2)
    is_hidden = insert_axis(insert_axis(is_hidden, 1), 1);
  attention.hide_unless(node.broadcastable(~is_hidden, attention.shape()));
  return attention;
}

Exprs multi_head_attention_op(Node& node) {
  const Attention attention = multi_head_attention(
      node, {node.tensor("query", 3), node.tensor("key", 3), node.tensor("value", 3)},
      node.integer("num_head"));
  const Expr result = project(node, merge_heads(attention.result()), "proj_weight", "proj_bias");
  if (!node.wants(1)) return {result};
  if (!node.flag("need_weights", true)) return {result, full(node.builder, node.shape(1), 0, kF32)};
  const Expr weights = attention.weights();
  return {result, node.flag("average_attn_weights", true) ? mean(weights, {1}) : weights};
}

Exprs encoder_layer_op(Node& node) {
  const auto normalize = [&](Expr x, Node::Name scale, Node::Name shift) {
    const auto vector = [&](Node::Name name) {
      return node.conform(node.tensor(name), {x.size(2)}).to(x.element());
    };
    return scale_and_shift(Standardized(x, {2}, node.real("eps")).result, 2, vector(scale),
                           vector(shift));
  };
  const auto attend = [&](Expr x) {
    const Attention attention = multi_head_attention(node, {x, x, x}, node.integer("num_heads"));
    return project(node, merge_heads(attention.result()), "proj_weight", "proj_bias");
  };
  const auto feed_forward = [&](Expr x) {
    const Expr hidden = project(node, x, "ffn_weight_1", "ffn_bias_1");
    return project(node, node.flag("use_gelu") ? gelu(hidden) : maximum(hidden, 0), "ffn_weight_2",
                   "ffn_bias_2");
  };
  const auto residual = [&](Expr x, const auto& layer, Node::Name scale, Node::Name shift) {
    return node.flag("norm_first") ? x + layer(normalize(x, scale, shift))
                                   : normalize(x + layer(x), scale, shift);
  };
  const Expr x = node.tensor("src", 3).to(node.math_type());
  return {residual(residual(x, attend, "norm_weight_1", "norm_bias_1"), feed_forward,
                   "norm_weight_2", "norm_bias_2")};
}

constexpr auto kTransformerOps = std::to_array<OpDefinition>({
    {"_native_multi_head_attention", multi_head_attention_op},
    {"_transformer_encoder_layer_fwd", encoder_layer_op},
});

}  // namespace

OpFamily transformer_ops() { return kTransformerOps; }

}  // namespace tenon::aten
