// Ops that ONNX Runtime's optimizers make of several. They are taken apart, for Tenon to fuse anew.

#include "import/common/norms.h"
#include "import/common/real_math.h"
#include "import/onnx/ops/delegation.h"
#include "import/onnx/ops/table.h"
#include "import/onnx/ops/windows.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

template <bool kAreChannelsLast>
Exprs fused_conv(Node& node) {
  Expr y = with_channels_first(node, node.input(0), kAreChannelsLast, [&](Expr x) {
    return as_op(node, "Conv", {x, node.input(1), optional_input(node, 2)});
  });
  if (node.has(3)) y = y + node.input_of_shape(3, y.shape());
  return {fused_activation(node, y)};
}

// Here the kernel has its channels last too.
Exprs nhwc_conv(Node& node) {
  const Expr kernel = node.input_of_rank_at_least(1, 3);
  return {with_channels_first(node, node.input(0), true, [&](Expr x) {
    return as_op(node, "Conv",
                 {x, move_axis(kernel, kernel.rank() - 1, 1), optional_input(node, 2)});
  })};
}

Exprs fused_gemm(Node& node) {
  return {fused_activation(node, as_op(node, "Gemm", operands_of(node)))};
}

// A matrix whose batch is transposed has its rows on the first axis.
Exprs fused_matmul(Node& node) {
  const auto matrices = [&](size_t input, std::string_view flag) {
    if (!node.flag(flag)) return node.input(input);
    const Expr x = node.input_of_rank_at_least(input, 3);
    return move_axis(x, 0, x.rank() - 2);
  };
  return {as_op(node, "com.microsoft.TransposeMatMul",
                {matrices(0, "transBatchA"), matrices(1, "transBatchB")})};
}

Exprs gemm_fast_gelu(Node& node) {
  const Expr product = as_op(node, "MatMul", {node.input(0), node.input(1)});
  return {as_op(node, "com.microsoft.FastGelu", {product, optional_input(node, 2)})};
}

Expr with_feature_bias(const Node& node, Expr x, size_t bias) {
  return x + node.vector_along(node.input(bias), x.shape(), x.rank() - 1);
}

Exprs bias_add(Node& node) {
  const Expr x = node.input(0, 3);
  return {with_feature_bias(node, x, 1) + node.input_of_shape(2, x.shape())};
}

Exprs bias_split_gelu(Node& node) {
  const Expr x = with_feature_bias(node, node.input(0, 3), 1);
  const Dim half = node.divide(x.size(2), 2, "features");
  return {slice(x, 2, 0, half) * gelu(slice(x, 2, half, half))};
}

// Either each row of the bias serves a run of rows, or the whole of it repeats.
Exprs bias_softmax(Node& node) {
  const Expr x = node.input(0), bias = node.input(1);
  const int first = node.axis(node.integer("axis", 1), x.rank());
  const Dim width = element_count(pick(x.shape(), axis_range(first, x.rank())));
  const Dim own = node.divide(element_count(bias.shape()), width, "biases");
  const Dim times = node.divide(element_count(pick(x.shape(), axis_range(0, first))), own, "rows");
  const bool is_inner = node.integer("is_inner_broadcast") != 0;
  const Shape shape = is_inner ? Shape{own, times, width} : Shape{times, own, width};
  const Expr sum =
      reshape(x, shape) + broadcast(reshape(bias, {own, width}), shape, {is_inner ? 0 : 1, 2});
  return {reshape(softmax(sum, {2}), x.shape())};
}

// SkipGroupNorm first adds a tensor, which may have only the batch and the channels, and a bias.
Exprs microsoft_group_norm(Node& node) {
  const bool are_last = node.flag("channels_last", true);
  const int channels = are_last ? 3 : 1;
  Expr sum = node.input(0, 4);
  const Shape shape = sum.shape();
  if (node.has(3) && node.input(3).rank() == 2) {
    sum =
        sum + broadcast(node.input_of_shape(3, {shape[0], shape[channels]}), shape, {0, channels});
  } else if (node.has(3)) {
    sum = sum + node.broadcast(node.input(3, 4), shape);
  }
  if (node.has(4)) sum = sum + node.vector_along(node.input(4), shape, channels);
  const Expr y = with_channels_first(node, sum, are_last, [&](Expr x) {
    return as_op(node, "GroupNormalization", {x, node.input(1), node.input(2)},
                 {{.name = "num_groups", .integers = {node.positive("groups")}}});
  });
  return {node.flag("activation") ? y * logistic(y) : y, sum};
}

Exprs gated_add(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 1);
  const Expr gate = node.input_of_shape(2, replaced(x.shape(), x.rank() - 1, 1));
  return {x + node.input_of_shape(1, x.shape()) * broadcast_to(gate, x.shape())};
}

// Each run of as many features as the scale has is normalized on its own.
Exprs gated_rms_norm(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 1), scale = node.input(1, 1);
  const int last = x.rank() - 1;
  const Shape runs =
      join(replaced(x.shape(), last, node.divide(x.size(last), scale.size(0), "features")),
           {scale.size(0)});
  const Expr y = reshape(as_op(node, "RMSNormalization", {reshape(x, runs), scale}), x.shape());
  const Expr gate = node.input_of_shape(2, x.shape());
  const bool is_sigmoid = node.choice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  return {y * (is_sigmoid ? logistic(gate) : gate * logistic(gate))};
}

Exprs linear_attention_gate(Node& node) {
  const Expr x = with_feature_bias(node, node.input_of_rank_at_least(0, 1), 1);
  Exprs gates = {node.vector_along(node.input(2), x.shape(), x.rank() - 1) * softplus(x)};
  if (node.wants(1)) gates.push_back(logistic(node.input_of_shape(3, x.shape())));
  return gates;
}

constexpr std::string_view kFusedConvAttributes =
    "activation activation_params auto_pad dilations group kernel_shape pads strides";
constexpr std::string_view kGroupNormAttributes = "activation channels_last epsilon groups";

constexpr OpDefinition kMicrosoftFusionOps[] = {
    {"com.microsoft.BiasAdd", bias_add, 3, "", WidenedFloats},
    {"com.microsoft.BiasSoftmax", bias_softmax, 2, "axis is_inner_broadcast", WidenedFloats},
    {"com.microsoft.BiasSplitGelu", bias_split_gelu, 2, "", WidenedFloats},
    {"com.microsoft.FusedConv", fused_conv<false>, 4, kFusedConvAttributes, Floats | Multiplies},
    {"com.microsoft.FusedGemm", fused_gemm, 3,
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB",
     Floats | Multiplies},
    {"com.microsoft.FusedMatMul", fused_matmul, 2, "alpha transA transB transBatchA transBatchB",
     Floats | Multiplies},
    {"com.microsoft.GatedAdd", gated_add, 3, "", WidenedFloats},
    {"com.microsoft.GatedRMSNorm", gated_rms_norm, 3, "activation epsilon", WidenedFloats},
    {"com.microsoft.GemmFastGelu", gemm_fast_gelu, 3, "", Floats | Multiplies},
    {"com.microsoft.GroupNorm", microsoft_group_norm, 3, kGroupNormAttributes, WidenedFloats},
    {"com.microsoft.LinearAttentionGate", linear_attention_gate, 4, "", WidenedFloats},
    {"com.microsoft.NhwcConv", nhwc_conv, 3, kConvolutionAttributes, Floats | Multiplies},
    {"com.microsoft.NhwcFusedConv", fused_conv<true>, 4, kFusedConvAttributes, Floats | Multiplies},
    {"com.microsoft.SkipGroupNorm", microsoft_group_norm, 5, kGroupNormAttributes, WidenedFloats},
};

}  // namespace

OpFamily microsoft_fusion_ops() { return kMicrosoftFusionOps; }

}  // namespace tenon::onnx
