// ONNX Runtime's own versions of standard ops, and a few ops that exporters count on it for.

#include "import/common/windows.h"
#include "import/onnx/ops/delegation.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

Exprs as_standard_op(Node& node) { return results_as(node, node.syntax.op, operands_of(node)); }

Exprs microsoft_range(Node& node) {
  const Expr step = node.has(2) ? node.input(2) : node.input(0).like(1);
  return {as_op(node, "Range", {node.input(0), node.input(1), step})};
}

Exprs expand_dims(Node& node) {
  return {as_op(node, "Unsqueeze", {node.input(0), reshape(node.scalar(1), {1}).to(kI64)})};
}

Exprs conv_transpose_with_dynamic_pads(Node& node) {
  return {as_op(node, "ConvTranspose", {node.input(0), node.input(1), optional_input(node, 3)},
                {{.name = "pads", .integers = node.constant_integers(2)}})};
}

Exprs matmul_integer16(Node& node) {
  return {as_op(node, "MatMul", {node.input(0).to(kI32), node.input(1).to(kI32)})};
}

Exprs pairwise_distances(Node& node) {
  const Expr a = node.input(0, 2),
             b = node.input_of_shape(1, {node.input(1, 2).size(0), a.size(1)});
  const Shape pairs = {a.size(0), b.size(0), a.size(1)};
  const Expr difference = broadcast(a, pairs, {0, 2}) - broadcast(b, pairs, {1, 2});
  const Expr squares = reduce(ScalarOp::Add, difference * difference, {2});
  const bool takes_root = node.choice("metric", {"sqeuclidean", "euclidean"}) == "euclidean";
  return {takes_root ? sqrt(squares) : squares};
}

Exprs unfold_tensor(Node& node) {
  const Expr x = node.input(0);
  WindowAxis w = {node.axis(node.integer("dim", -1), x.rank()), node.positive("size"),
                  node.positive("step", 1)};
  node.require_at_most(w.size, x.size(w.along), "has slices of {0} elements, and an axis of {1}");
  w.fit(node.facts(), x.size(w.along));
  return {slide(x, 0, {w})};
}

void require_one_state(const Node& node) {
  node.require(node.integer("state_window", 0) == 0, "has a state_window, which only a GPU takes");
}

// With its channels last, they may run over several axes.
Exprs microsoft_causal_conv(Node& node) {
  require_one_state(node);
  node.require(node.integer("ndim", 1) == 1, "has to have 1 as its ndim");
  const bool are_last = node.flag("channels_last");
  const Shape given = node.input_of_rank_at_least(0, 3).shape();
  const Shape channels = pick(given, axis_range(2, std::ssize(given)));
  Operands operands = operands_of(node);
  for (const size_t i : {0, 3}) {
    if (!are_last || !node.has(i)) continue;
    const Shape steps = {given[0], node.input_of_rank_at_least(i, 3).size(1)};
    const Expr x = node.input_of_shape(i, join(steps, channels));
    operands[i] = swap_axes(reshape(x, join(steps, {element_count(channels)})), 1, 2);
  }
  Exprs results = results_as(node, "CausalConvWithState", operands,
                             {{.name = "dilations", .integers = {node.positive("dilation", 1)}}});
  for (Expr& y : results) {
    if (are_last) y = reshape(swap_axes(y, 1, 2), replaced(given, 1, y.size(2)));
  }
  return results;
}

// Here several heads of values may share a head of queries, or of keys.
Exprs microsoft_linear_attention(Node& node) {
  require_one_state(node);
  const int64_t own = node.positive("q_num_heads"), shared = node.positive("kv_num_heads");
  const Dim width = node.divide(node.input(0, 3).size(2), own, "features");
  const auto with_heads = [&](Expr x, int64_t wanted) {
    const Dim heads = node.divide(x.size(2), width, "features");
    x = reshape(x, {x.size(0), x.size(1), heads, width});
    return reshape(repeat_each(x, 2, node.divide(wanted, heads, "heads"), wanted),
                   {x.size(0), x.size(1), wanted * width});
  };
  const std::string_view rule =
      node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t heads = std::max(own, shared);
  return results_as(
      node, "LinearAttention",
      {with_heads(node.input(0), heads), with_heads(node.input(1, 3), shared), node.input(2),
       optional_input(node, 3), rule.starts_with("gated") ? optional_input(node, 4) : std::nullopt,
       rule.ends_with("delta") ? optional_input(node, 5) : std::nullopt},
      {{.name = "q_num_heads", .integers = {heads}}});
}

constexpr OpDefinition kMicrosoftVariantOps[] = {
    {"com.microsoft.CDist", pairwise_distances, 2, "metric", WidenedFloats},
    {"com.microsoft.CausalConvWithState", microsoft_causal_conv, 4,
     "activation channels_last dilation ndim state_window", WidenedFloats},
    {"com.microsoft.ConvTransposeWithDynamicPads", conv_transpose_with_dynamic_pads, 4,
     "auto_pad dilations group kernel_shape output_padding strides", Floats | Multiplies},
    {"com.microsoft.ExpandDims", expand_dims, 2, "", Moves},
    {"com.microsoft.GatherND", as_standard_op, 2, "", Moves},
    {"com.microsoft.GridSample", as_standard_op, 2, "align_corners mode padding_mode",
     WidenedFloats},
    {"com.microsoft.LinearAttention", microsoft_linear_attention, 6,
     "chunk_size kv_num_heads q_num_heads scale state_window update_rule", Floats},
    {"com.microsoft.MatMulInteger16", matmul_integer16, 2},
    {"com.microsoft.Pad", as_standard_op, 3, "mode", Moves},
    {"com.microsoft.Range", microsoft_range, 3},
    {"com.microsoft.Trilu", as_standard_op, 2, "upper", Moves},
    {"com.microsoft.UnfoldTensor", unfold_tensor, 1, "dim size step", Moves},
};

}  // namespace

OpFamily microsoft_variant_ops() { return kMicrosoftVariantOps; }

}  // namespace tenon::onnx
