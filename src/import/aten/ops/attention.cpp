// scaled_dot_product_attention, and its gradient.
#include "import/common/attention.h"

#include <array>

#include "import/aten/ops/table.h"
#include "import/common/products.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

// A node's attention, with its tensors as [batch, heads, length, width].
class ScaledAttention {
 public:
  explicit ScaledAttention(const Node& node)
      : node_(node),
        batch_(batch_axes()),
        queries(operand("query")),
        keys(operand("key")),
        values(operand("value")),
        scale(node.has("scale") ? node.scalar("scale", node.math_type())
                                : 1 / sqrt(number(queries, queries.size(3)))),
        attention(checked_attention()) {
    node.require(node.real("dropout_p", 0) == 0, "drops weights at random");
    if (node.flag("is_causal"))
      attention.hide_unless(attention.key_position() <= attention.query_position());
    if (!node.has("attn_mask")) return;
    const Expr mask = in_four_axes(node.tensor("attn_mask"));
    const Expr bias = mask.element().is_bool() ? select(mask, scale.like(0), -HUGE_VAL)
                                               : mask.to(scale.element());
    attention.add_bias(node.broadcastable(bias, attention.shape()));
    // Of the mask alone if that will do, since it is smaller than the scores.
    const Shape rows = erased(attention.shape(), 3);
    is_blind_ =
        node.flag("is_causal")
            ? attention.is_blind(join(rows, {1}))
            : keep_axes(reduce(ScalarOp::Maximum, bias, {3}) == -HUGE_VAL, bias.shape(), {3});
  }

  // Of something that has a row for each query.
  Expr zero_if_blind(Expr x) const {
    return is_blind_ ? select(broadcast_to(*is_blind_, x.shape()), 0, x) : x;
  }

  Expr operand(Node::Name name) const {
    const Expr x = in_four_axes(node_.tensor(name)).to(node_.math_type());
    return node_.broadcast(x, replaced(x.shape(), 0, element_count(batch_)));
  }

 private:
  Shape batch_axes() const {
    const Shape shape = node_.shape();
    node_.require(shape.size() >= 2, "needs operands of rank 2 or more");
    return pick(shape, axis_range(0, std::max<int64_t>(0, std::ssize(shape) - 3)));
  }

  Expr in_four_axes(Expr x) const {
    node_.require(x.rank() <= std::ssize(batch_) + 3, "has an operand of too high a rank");
    Shape matrices = join(Shape(3, 1), x.shape());
    matrices.erase(matrices.begin(), matrices.end() - 3);
    if (batch_.size() > 1) x = node_.broadcast(x, join(batch_, matrices));
    return reshape(
        x, join({x.rank() > 3 ? element_count(pick(x.shape(), axis_range(0, x.rank() - 3))) : 1},
                matrices));
  }

  Attention checked_attention() {
    if (queries.size(1) == 1)
      queries = broadcast_to(queries, replaced(queries.shape(), 1, keys.size(1)));
    node_.divide(queries.size(1), keys.size(1), "heads");
    node_.divide(queries.size(1), values.size(1), "heads");
    return {node_.facts(), queries, keys, values, scale};
  }

  const Node& node_;
  Shape batch_;
  std::optional<Expr> is_blind_;

 public:
  Expr queries, keys, values, scale;
  Attention attention;
};

Exprs attention_op(Node& node) {
  const ScaledAttention scaled(node);
  const Expr logits = scaled.attention.logits();
  const Expr result = scaled.zero_if_blind(scaled.attention.result());
  node.require_equal(element_count(result.shape()), element_count(node.shape()),
                     "makes {0} elements; expected {1}");
  if (!node.wants(1)) return {reshape(result, node.shape())};
  const Expr largest = reduce(ScalarOp::Maximum, logits, {3});
  const Expr total =
      reduce(ScalarOp::Add, exp(logits - unreduce(largest, logits.shape(), {3})), {3});
  return {reshape(result, node.shape()), select(largest == -HUGE_VAL, 0, largest + log(total))};
}

// The weights are made again, so that the forward pass need not keep them, nor their totals.
Exprs attention_backward_op(Node& node) {
  const ScaledAttention scaled(node);
  const Expr incoming = node.conform(scaled.operand("grad_out"),
                                     replaced(scaled.attention.shape(), 3, scaled.values.size(3)));
  node.require(node.math_type().is_float(), "needs floats");
  node.require_equal(scaled.keys.size(1), scaled.values.size(1),
                     "has {0} heads of keys and {1} of values");
  node.require_equal(scaled.keys.size(2), scaled.values.size(2), "has {0} keys and {1} values");
  return scaled.attention.gradients(node.facts(), incoming);
}

constexpr auto kAttentionOps = std::to_array<OpDefinition>({
    {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", attention_op},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", attention_backward_op},
});

}  // namespace

OpFamily attention_ops() { return kAttentionOps; }

}  // namespace tenon::aten
