#include "import/onnx/ops/windows.h"

#include <algorithm>

#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

constexpr std::string_view kWindowTooLarge =
    "has a window of {0} elements, and only {1} to lay it on";

std::string_view auto_pad(const Node& node) {
  return node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
}

bool keeps_size(const Node& node) { return auto_pad(node).starts_with("SAME"); }

void share_padding(const Node& node, WindowAxis& w, const Dim& wanted) {
  const Dim total = node.facts().simplify(max(0, wanted));
  w.low = floor_div(auto_pad(node) == "SAME_UPPER" ? total : total + 1, 2);
  w.high = total - w.low;
}

// Of the windows over x.
Axes axes_within(Expr x) { return axis_range(x.rank(), 2 * x.rank() - 2); }

Shape spatial(Expr x) { return pick(x.shape(), axis_range(2, x.rank())); }

Product correlate(const Node& node, Expr x, Expr fill, Expr kernel, const Window& window,
                  int64_t groups) {
  const Dim channels = node.divide(x.size(1), groups, "channels");
  node.divide(kernel.size(0), groups, "channels");
  node.require_equal(channels, kernel.size(1),
                     "has {0} input channels in each group, and its kernel takes {1}");
  return convolve(node.facts(), x, fill, kernel, window,
                  Convolution::channels_first(x.rank(), groups));
}

Expr with_bias(const Node& node, Expr y) {
  return node.has(2) ? y + node.vector_along(node.input(2), y.shape(), 1) : y;
}

Exprs conv(Node& node) {
  return {with_bias(node, multiply_inputs(node, 0, [&](Expr x, Expr kernel, Expr zero) {
                      return convolution(node, x, kernel, zero);
                    }))};
}

// A convolution of the input, spread out, with the kernel turned around.
Exprs conv_transpose(Node& node) {
  const Expr x = node.input(0), kernel = node.input(1);
  Window window = kernel_window(node, x, kernel);
  const size_t count = window.size();
  const Dims extra = node.integers("output_padding", count, 0);
  const bool has_shape = node.has("output_shape");
  const Dims wanted = node.integers(
      "output_shape",
      has_shape && node.attribute("output_shape").integers.size() == x.rank() ? x.rank() : count,
      1);
  for (size_t i = 0; i < count; ++i) {
    WindowAxis& w = window[i];
    const Dim size = x.size(w.along);
    const Dim whole = w.stride * (size - 1) + w.span() + extra[i];
    Dim output_size = whole - w.low - w.high;
    if (has_shape || keeps_size(node)) {
      output_size = has_shape ? wanted[wanted.size() - count + i] : size * w.stride;
      share_padding(node, w, whole - output_size);
    }
    node.require_at_most(1, output_size, "would make an axis of size {1}");
    if (has_shape) {
      node.require_at_most(output_size, whole - extra[i] + w.stride - 1,
                           "has {0} in its output_shape, and its input gives at most {1}");
    }
    w.transpose(output_size);
  }
  const int64_t groups = node.positive("group", 1);
  node.divide(kernel.size(0), groups, "channels");
  const Expr turned = transpose_kernel(node.facts(), kernel, groups);
  return {with_bias(node, correlate(node, x, 0, turned, window, groups).value())};
}

Exprs causal_conv(Node& node) {
  const Expr x = node.input(0, 3), kernel = node.input(1, 3);
  Window window = read_window(node, {kernel.size(2)});
  const Shape kept = {x.size(0), x.size(1), window[0].span() - 1};
  const Expr history = concatenate(
      {node.has(3) ? node.input_of_shape(3, kept) : full(node.builder, kept, 0, x.element()), x},
      2);
  window[0].set_output_size(x.size(2));
  node.require(x.size(1).constant().value_or(0) > 0, "has to have a fixed number of channels");
  Expr y = with_bias(node, correlate(node, history, 0, kernel, window, x.size(1).offset()).value());
  if (node.choice("activation", {"none", "silu", "swish"}) != "none") y = y * logistic(y);
  return {y, slice(history, 2, x.size(2), kept[2])};
}

// ONNX Runtime rounds the count of places toward zero. So a window that overhangs its input by less
// than a stride is laid once, and one that overhangs it by less than two is not laid at all.
Window pooling_window(const Node& node, Expr x) {
  static_cast<void>(node.attribute("kernel_shape"));
  Window window = read_window(node, node.integers("kernel_shape", x.rank() - 2, 1));
  for (WindowAxis& w : window) {
    const Dim length = w.padded_size(x.size(w.along)), overhang = w.span() - length;
    const Dim allowed = node.flag("ceil_mode") ? w.stride - 1 : 0;
    const bool fits = keeps_size(node) || node.translator.is_measured(length);
    const size_t verdict = fits ? 0
                                : node.choose({{allowed - overhang},
                                               {overhang - 1, w.stride - 1 - overhang},
                                               {overhang - w.stride, 2 * w.stride - 1 - overhang}},
                                              w.span(), length, kWindowTooLarge);
    if (verdict == 0) {
      w = fit_window(node, {w}, x.shape())[0];
    } else {
      w.set_output_size(verdict == 1 ? 1 : 0);
      w.padded = max(w.padded, 0);
    }
  }
  return window;
}

Exprs max_pool(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 3);
  const Window window = pooling_window(node, x);
  const Expr patches = slide(x, identity_of(ScalarOp::Maximum, x), window);
  if (!node.wants(1)) return {reduce(ScalarOp::Maximum, patches, axes_within(x))};
  const Expr positions = slide(flat_positions(node.builder, x.shape()), INT64_MAX, window);
  const Extremes best = extremes(patches, positions, axes_within(x), true);
  if (!node.flag("storage_order")) return {best.values, best.positions};
  // Equals are told apart in row-major order, however their positions are then numbered.
  const Exprs point = coordinates(best.positions, x.shape());
  Expr at = point[0] * number(point[0], x.size(1)) + point[1];
  for (int a = x.rank() - 1; a >= 2; --a) at = at * number(at, x.size(a)) + point[a];
  return {best.values, at};
}

Exprs average_pool(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 3);
  Window window = pooling_window(node, x);
  const Expr patches = slide(x, 0, window);
  const bool counts_padding = node.flag("count_include_pad");
  const auto is_padded = [](const WindowAxis& w) { return w.low != 0 || w.high != 0; };
  const auto overhangs = [&](const WindowAxis& w) {
    return w.output_size == 1 &&
           !node.facts().proves_at_most(w.span(), w.padded_size(x.size(w.along)));
  };
  if (!node.flag("ceil_mode") && std::ranges::none_of(window, overhangs) &&
      (counts_padding || std::ranges::none_of(window, is_padded)))
    return {mean(patches, axes_within(x))};
  // What rounding up adds to the padding never counts.
  Shape counted = join({1, 1}, spatial(x));
  for (WindowAxis& w : window) {
    if (counts_padding) counted[w.along] = counted[w.along] + std::exchange(w.low, 0) + w.high;
  }
  const Expr sums = reduce(ScalarOp::Add, patches, axes_within(x));
  const Expr ones = slide(full(node.builder, counted, 1, x.element()), 0, window);
  return {sums / node.broadcast(reduce(ScalarOp::Add, ones, axes_within(x)), sums.shape())};
}

Expr lp_total(const Node& node, Expr x, const Axes& axes) {
  const auto p = static_cast<double>(node.positive("p", 2));
  return pow(reduce(ScalarOp::Add, pow(abs(x), p), axes), 1 / p);
}

Exprs lp_pool(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 3);
  return {lp_total(node, slide(x, 0, pooling_window(node, x)), axes_within(x))};
}

Exprs global_pool(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 2);
  const Axes axes = axis_range(2, x.rank());
  const Expr total = node.syntax.op == "GlobalAveragePool" ? mean(x, axes)
                     : node.syntax.op == "GlobalMaxPool"   ? reduce(ScalarOp::Maximum, x, axes)
                                                           : lp_total(node, x, axes);
  return {keep_axes(total, x.shape(), axes)};
}

constexpr OpDefinition kWindowOps[] = {
    {"AveragePool", average_pool, 1,
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", WidenedFloats},
    {"CausalConvWithState", causal_conv, 4, "activation", WidenedFloats},
    {"Conv", conv, 3, kConvolutionAttributes, Floats | Multiplies},
    {"ConvTranspose", conv_transpose, 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     Floats | Multiplies},
    {"GlobalAveragePool", global_pool, 1, "", WidenedFloats},
    {"GlobalLpPool", global_pool, 1, "p", WidenedFloats},
    {"GlobalMaxPool", global_pool, 1, "", Computes},
    {"LpPool", lp_pool, 1, "auto_pad ceil_mode dilations kernel_shape p pads strides",
     WidenedFloats},
    {"MaxPool", max_pool, 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
     Computes},
};

}  // namespace

Window read_window(const Node& node, const Dims& sizes) {
  const size_t count = sizes.size();
  const Dims strides = node.integers("strides", count, 1);
  const Dims dilations = node.integers("dilations", count, 1);
  const Dims pads =
      auto_pad(node) == "VALID" ? Dims(2 * count, 0) : node.integers("pads", 2 * count, 0);
  Window window;
  for (int i = 0; i < count; ++i) {
    node.require_at_most(1, sizes[i], "has a window of size {1}");
    window.push_back({i + 2, sizes[i], strides[i], dilations[i], pads[i], pads[count + i]});
  }
  return window;
}

Window fit_window(const Node& node, Window window, const Shape& image) {
  const bool rounds_up = node.flag("ceil_mode");
  for (WindowAxis& w : window) {
    const Dim& size = image[w.along];
    const Dim same = ceil_div(size, w.stride);
    if (keeps_size(node)) share_padding(node, w, (same - 1) * w.stride + w.span() - size);
    node.require_at_most(w.span(), w.padded_size(size) + (rounds_up ? w.stride - 1 : 0),
                         kWindowTooLarge);
    w.set_output_size(
        node.facts().simplify(keeps_size(node) ? same : w.output_size_for(size, rounds_up)));
  }
  return window;
}

Window kernel_window(const Node& node, Expr x, Expr kernel) {
  node.require(x.rank() >= 3 && kernel.rank() == x.rank(),
               "has an input of rank {} and a kernel of rank {}", x.rank(), kernel.rank());
  node.require(!node.has("kernel_shape") ||
                   node.integers("kernel_shape", x.rank() - 2, 1) == spatial(kernel),
               "has a kernel_shape that is not the shape of its kernel, {}",
               to_string(kernel.shape()));
  return read_window(node, spatial(kernel));
}

Product convolution(const Node& node, Expr x, Expr kernel, Expr fill) {
  const Window window = fit_window(node, kernel_window(node, x, kernel), x.shape());
  return correlate(node, x, fill, kernel, window, node.positive("group", 1));
}

OpFamily window_ops() { return kWindowOps; }

}  // namespace tenon::onnx
