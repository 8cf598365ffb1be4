// The ops of ONNX Runtime's QOperator form. Each dequantizes, computes, and quantizes.

#include "import/onnx/ops/delegation.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// Of the type of input `integers`.
Expr zero_or_default(const Node& node, size_t zero, size_t integers = 0) {
  return node.has(zero) ? node.scalar(zero) : node.input(integers).like(0);
}

Expr real_input(const Node& node, size_t integers, size_t scale, size_t zero) {
  return as_op(node, "DequantizeLinear",
               {node.input(integers), node.scalar(scale), zero_or_default(node, zero, integers)});
}

// Usually a tensor is followed by its scale and its zero point.
Expr real_input(const Node& node, size_t first) {
  return real_input(node, first, first + 1, first + 2);
}

Expr quantized_result(const Node& node, Expr y, size_t scale) {
  return as_op(node, "QuantizeLinear", {y, node.scalar(scale), zero_or_default(node, scale + 1)});
}

std::string_view real_op(const Node& node) {
  return node.syntax.op.substr(std::string_view("QLinear").size());
}

Exprs qlinear_unary(Node& node) {
  return {quantized_result(node, as_op(node, real_op(node), {real_input(node, 0)}), 3)};
}

Exprs qlinear_mul(Node& node) {
  const Expr y = as_op(node, "Mul", {real_input(node, 0), real_input(node, 3)});
  return {quantized_result(node, y, 6)};
}

// It adds in steps of its result, as ONNX Runtime does. The erf(x) + 1 of a GELU lands on a tie at
// every element, and by way of real numbers half of those would go the other way.
Exprs qlinear_add(Node& node) {
  const Exprs terms = node.broadcast({node.input(0), node.input(3)});
  const auto ratio = [&](size_t term) { return node.scalar(3 * term + 1) / node.scalar(6); };
  const auto zero = [&](size_t input) { return zero_or_default(node, input).to(kF32); };
  const auto steps = [&](size_t term) { return terms[term].to(kF32) * ratio(term); };
  const Expr offset = zero(7) - (ratio(0) * zero(2) + ratio(1) * zero(5));
  const size_t inner = element_count(node.input(0).shape()) == 1 ? 0 : 1;
  const Expr partial = steps(inner) + offset;
  return {round_even(steps(1 - inner) + partial).to(terms[0].element())};
}

Exprs qlinear_where(Node& node) {
  const Expr y = as_op(node, "Where", {node.input(0), real_input(node, 1), real_input(node, 4)});
  return {quantized_result(node, y, 7)};
}

Exprs qlinear_pool(Node& node) {
  const auto pool = [&](Expr x) { return as_op(node, real_op(node), {x}); };
  return {quantized_result(
      node, with_channels_first(node, real_input(node, 0), node.flag("channels_last"), pool), 3)};
}

// Before opset 13, Softmax worked on all axes from the named one on.
Exprs qlinear_softmax(Node& node) {
  const Expr x = real_input(node, 0);
  const int along = node.axis(node.integer("axis", -1), x.rank());
  const Shape rows = node.integer("opset") >= 13
                         ? x.shape()
                         : join(pick(x.shape(), axis_range(0, along)),
                                {element_count(pick(x.shape(), axis_range(along, x.rank())))});
  const Expr y =
      as_op(node, "Softmax", {reshape(x, rows)}, {{.name = "axis", .integers = {along}}});
  return {quantized_result(node, reshape(y, x.shape()), 3)};
}

// Each piece is requantized on its own, so that only bytes are joined.
Exprs qlinear_concat(Node& node) {
  node.require(node.given.size() >= 5 && node.given.size() % 3 == 2,
               "has {} inputs; expected a scale and a zero point, and three for each piece",
               node.given.size());
  static_cast<void>(node.value(1));
  Operands pieces;
  for (size_t first = 2; first < node.given.size(); first += 3)
    pieces.emplace_back(quantized_result(node, real_input(node, first), 0));
  return {as_op(node, "Concat", pieces)};
}

// Input 2 and the four after it are quantized. Their scales start at 8, and their zero points
// at 13.
Exprs quantized_embed_layer_norm(Node& node) {
  Operands operands = {node.input(0), optional_input(node, 1)};
  for (size_t i = 2; i < 7; ++i)
    operands.push_back(node.has(i) ? std::optional(real_input(node, i, i + 6, i + 11))
                                   : std::nullopt);
  operands.push_back(optional_input(node, 7));
  return results_as(node, "com.microsoft.EmbedLayerNormalization", operands);
}

Exprs qlinear_conv_in_any_order(Node& node) {
  Operands operands = operands_of(node);
  return {with_channels_first(node, node.input(0), node.flag("channels_last"), [&](Expr x) {
    operands[0] = x;
    return as_op(node, "QLinearConv", operands);
  })};
}

Exprs nhwc_max_pool(Node& node) {
  const auto pool = [&](Expr x) { return as_op(node, "MaxPool", {x}); };
  return {with_channels_first(node, node.input(0), true, pool)};
}

constexpr OpDefinition kMicrosoftQlinearOps[] = {
    {"com.microsoft.NhwcMaxPool", nhwc_max_pool, 1,
     "auto_pad ceil_mode dilations kernel_shape pads strides", OpDefinition::Computes},
    {"com.microsoft.QEmbedLayerNormalization", quantized_embed_layer_norm, 18, "epsilon"},
    {"com.microsoft.QLinearAdd", qlinear_add, 8},
    {"com.microsoft.QLinearAveragePool", qlinear_pool, 5,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"com.microsoft.QLinearConcat", qlinear_concat, kAnyCount, "axis"},
    {"com.microsoft.QLinearConv", qlinear_conv_in_any_order, 9,
     "auto_pad channels_last dilations group kernel_shape pads strides"},
    {"com.microsoft.QLinearGlobalAveragePool", qlinear_pool, 5, "channels_last"},
    {"com.microsoft.QLinearLeakyRelu", qlinear_unary, 5, "alpha"},
    {"com.microsoft.QLinearMul", qlinear_mul, 8},
    {"com.microsoft.QLinearReduceMean", qlinear_unary, 5, "axes keepdims"},
    {"com.microsoft.QLinearSigmoid", qlinear_unary, 5},
    {"com.microsoft.QLinearSoftmax", qlinear_softmax, 5, "axis opset"},
    {"com.microsoft.QLinearWhere", qlinear_where, 9},
};

}  // namespace

OpFamily microsoft_qlinear_ops() { return kMicrosoftQlinearOps; }

}  // namespace tenon::onnx
