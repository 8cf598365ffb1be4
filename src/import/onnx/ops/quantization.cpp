// The ops that quantize and dequantize, and the products of quantized tensors.

#include "import/common/quantization.h"
#include "import/onnx/ops/casts.h"
#include "import/onnx/ops/table.h"
#include "import/onnx/ops/windows.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

// A scale or a zero point for each element of a tensor of this shape.
Expr for_each_element(const Node& node, Expr parameter, const Shape& shape) {
  if (element_count(parameter.shape()) == 1) return broadcast(reshape(parameter, {}), shape, {});
  const int along = node.axis(node.integer("axis", 1), static_cast<int>(shape.size()));
  if (node.integer("block_size", 0) == 0) return node.along(parameter, shape, along);
  const int64_t block = node.positive("block_size");
  const Shape blocks = replaced(shape, along, ceil_div(shape[along], block));
  return repeat_each(node.conform(parameter, blocks), along, block, shape[along]);
}

Expr zero_point(const Node& node, size_t input, ElementType element) {
  if (!node.has(input)) return full(node.builder, {}, 0, element);
  const Expr zero = node.input(input);
  node.require(zero.element() == element, "has a zero point of type {} for elements of type {}",
               to_string(zero.element()), to_string(element));
  return element_count(zero.shape()) == 1 ? reshape(zero, {}) : zero;
}

Expr round_to(Expr steps, Expr zero) {
  return quantize(steps, zero, zero.element(), ZeroPoint::AfterRounding);
}

Exprs quantize_linear(Node& node) {
  const Expr x = node.input(0);
  const ElementType type =
      node.has(2) ? node.input(2).element() : node.element_type("output_dtype", kU8);
  const ElementType precision =
      node.element_type("precision", node.input(1).element() == kBF16 ? kBF16 : kF32);
  const Expr steps =
      widen(x.to(precision) / for_each_element(node, node.input(1), x.shape()).to(precision));
  const Expr zero = for_each_element(node, zero_point(node, 2, type), x.shape());
  // A NaN gives the lowest integer. Written so, that is one instruction on x86.
  constexpr double kBelowAnyInteger = -0x1p64;
  if (!type.is_float())
    return {round_to(select(steps > kBelowAnyInteger, steps, kBelowAnyInteger), zero)};
  const Expr shifted = select(zero.to(kF32) == 0, steps, steps + zero.to(steps.element()));
  return {(node.flag("saturate", true) ? saturate(shifted, type) : shifted).to(type)};
}

Exprs dequantize_linear(Node& node) {
  const Expr x = node.input(0), scale = node.input(1);
  const Expr zero = zero_point(node, 2, x.element());
  const auto everywhere = [&](Expr y) { return for_each_element(node, y, x.shape()).to(kF32); };
  const Expr wide = node.has(2) ? dequantize(x, everywhere(zero), everywhere(scale))
                                : x.to(kF32) * everywhere(scale);
  const Expr real = wide.to(node.element_type("output_dtype", scale.element()));
  const bool is_uniform = element_count(scale.shape()) == 1;
  if (x.element().is_integer() && x.element().bits == 8 && node.integer("block_size", 0) == 0 &&
      (!is_uniform || zero.rank() == 0)) {
    const Translator::Quantized source = {
        x, is_uniform ? reshape(scale, {}) : scale, zero,
        is_uniform ? 0 : node.axis(node.integer("axis", 1), x.rank())};
    for (const Expr& made : {wide, real}) node.translator.quantized.emplace(made.value(), source);
  }
  return {real};
}

// Bytes, their scale and their zero point, for a range that holds 0 and every element.
Exprs quantize_dynamically(Expr x) {
  const Axes all = axis_range(0, x.rank());
  const Expr low = minimum(reduce(ScalarOp::Minimum, x, all), 0);
  const Expr high = maximum(reduce(ScalarOp::Maximum, x, all), 0);
  const Expr scale = select(high == low, 1, (high - low) / 255);
  const Expr zero = round_even(-low / scale).to(kU8);
  return {round_to(x / scale, zero), scale, zero};
}

// A parameter of the left operand has an element for each row, if it has more than one.
Expr by_row(Expr parameter) {
  return parameter.rank() == 1 && parameter.size(0) != 1 ? insert_axis(parameter, 1) : parameter;
}

Expr exact_matmul(const Node& node, Expr a, Expr a_zero, Expr b, size_t b_zero) {
  return exact_product(node, matrix_product(node, a, b), by_row(a_zero),
                       zero_point(node, b_zero, b.element()));
}

Expr by_output_channel(const Node& node, Expr parameter, Expr kernel) {
  Shape shape(kernel.rank(), 1);
  shape[1] = kernel.size(0);
  return node.along(parameter, shape, 1);
}

Expr exact_convolution(const Node& node, size_t x_zero, size_t kernel_input, size_t kernel_zero) {
  const Expr x = node.input(0), kernel = node.input(kernel_input);
  const Expr zero = zero_point(node, x_zero, x.element());
  node.require(zero.rank() == 0, "has to have one zero point for its input");
  const Product product = convolution(node, x, kernel, zero);
  return exact_product(
      node, product, zero,
      by_output_channel(node, zero_point(node, kernel_zero, kernel.element()), kernel));
}

Expr joint_scale(const Node& node, Expr left, Expr right) {
  const Exprs scales = node.broadcast({widen(left), widen(right)});
  const Expr product = scales[0] * scales[1];
  return element_count(product.shape()) == 1 ? reshape(product, {}) : product;
}

Expr scaled(const Node& node, Expr exact, Expr left_scale, Expr right_scale) {
  return exact.to(kF32) * node.broadcast(joint_scale(node, left_scale, right_scale), exact.shape());
}

// Input `scale` is that of the result, and the next is its zero point.
Expr requantized(const Node& node, Expr exact, Expr left_scale, Expr right_scale,
                 size_t scale = 6) {
  const Expr factor = joint_scale(node, left_scale, right_scale) / widen(node.scalar(scale));
  return round_to(exact.to(kF32) * node.broadcast(factor, exact.shape()), node.scalar(scale + 1));
}

Expr with_bias(const Node& node, Expr y, size_t bias) {
  return node.has(bias) ? y + node.broadcast(node.input(bias).to(y.element()), y.shape()) : y;
}

Exprs matmul_integer(Node& node) {
  const Expr a = node.input(0);
  return {exact_matmul(node, a, zero_point(node, 2, a.element()), node.input(1), 3)};
}

Exprs qlinear_matmul(Node& node) {
  const Expr a = node.input(0);
  const Expr exact = exact_matmul(node, a, zero_point(node, 2, a.element()), node.input(3), 5);
  return {requantized(node, exact, by_row(node.input(1)), node.input(4))};
}

Exprs qlinear_conv(Node& node) {
  Expr exact = exact_convolution(node, 2, 3, 5);
  if (node.has(8)) exact = exact + node.vector_along(node.input(8), exact.shape(), 1);
  return {requantized(node, exact, node.scalar(1),
                      by_output_channel(node, node.input(4), node.input(3)))};
}

Exprs matmul_integer_to_float(Node& node) {
  const Expr a = node.input(0);
  const Expr exact = exact_matmul(node, a, zero_point(node, 4, a.element()), node.input(1), 5);
  return {with_bias(node, scaled(node, exact, node.input(2), node.input(3)), 6)
              .to(node.input(2).element())};
}

Exprs dynamic_quantize_matmul(Node& node) {
  const Exprs a = quantize_dynamically(node.input(0));
  return {with_bias(
      node, scaled(node, exact_matmul(node, a[0], a[2], node.input(1), 3), a[1], node.input(2)),
      4)};
}

// Its bias is in steps of the product, and its result is real unless it has a scale.
Exprs quantized_gemm(Node& node) {
  const auto matrix = [&](size_t input, std::string_view flips) {
    return node.flag(flips) ? swap_axes(node.input(input, 2), 0, 1) : node.input(input, 2);
  };
  const Expr a = matrix(0, "transA");
  const Expr exact = with_bias(
      node, exact_matmul(node, a, zero_point(node, 2, a.element()), matrix(3, "transB"), 5), 6);
  const Expr scale = node.scalar(1) * node.real("alpha", 1);
  return {node.has(7) ? requantized(node, exact, scale, node.input(4), 7)
                      : scaled(node, exact, scale, node.input(4))};
}

constexpr OpDefinition kQuantizationOps[] = {
    {"ConvInteger", [](Node& node) { return Exprs{exact_convolution(node, 2, 1, 3)}; }, 4,
     kConvolutionAttributes},
    {"DequantizeLinear", dequantize_linear, 3, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", [](Node& node) { return quantize_dynamically(node.input(0)); }, 1, "",
     WidenedFloats},
    {"MatMulInteger", matmul_integer, 4},
    {"QLinearConv", qlinear_conv, 9, kConvolutionAttributes},
    {"QLinearMatMul", qlinear_matmul, 8},
    {"QuantizeLinear", quantize_linear, 3, "axis block_size output_dtype precision saturate"},
    {"com.microsoft.DequantizeLinear", dequantize_linear, 3, "axis"},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul, 5, "", WidenedFloats},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float, 7},
    {"com.microsoft.QGemm", quantized_gemm, 9, "alpha transA transB"},
    {"com.microsoft.QuantizeLinear", quantize_linear, 3, "axis"},
};

}  // namespace

OpFamily quantization_ops() { return kQuantizationOps; }

}  // namespace tenon::onnx
