#include "import/onnx/ops/windows.h"

#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

// Each list has an entry for each spatial axis. Those come after the batch and the channels.
struct Window {
  Window(const Node& node, Dims kernel)
      : sizes(std::move(kernel)),
        strides(node.integers("strides", sizes.size(), 1)),
        dilations(node.integers("dilations", sizes.size(), 1)),
        padding(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
    const Dims pads = node.integers("pads", 2 * sizes.size(), 0);
    low.assign(pads.begin(), pads.begin() + std::ssize(sizes));
    high.assign(pads.begin() + std::ssize(sizes), pads.end());
    for (const Dim& size : sizes) node.require_at_most(1, size, "has a window of size {1}");
  }

  Dim span(size_t i) const { return (sizes[i] - 1) * dilations[i] + 1; }
  bool keeps_size() const { return padding.starts_with("SAME"); }

  void share_padding(size_t i, const Dim& total) {
    low[i] = floor_div(padding == "SAME_UPPER" ? total : total + 1, 2);
    high[i] = total - low[i];
  }

  // Works out the padding and the places for an input of this shape.
  void fit(const Node& node, const Shape& input) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      const Dim& size = input[i + 2];
      if (keeps_size())
        share_padding(i, node.facts().simplify(max(
                             0, (ceil_div(size, strides[i]) - 1) * strides[i] + span(i) - size)));
      const Dim room = low[i] + size + high[i];
      const bool rounds_up = node.flag("ceil_mode");
      node.require_at_most(span(i), rounds_up ? room + strides[i] - 1 : room,
                           "has a window of {0} elements, and only {1} to lay it on");
      // Rounding up adds no window that would start in the padding.
      places.push_back(node.facts().simplify(
          keeps_size() ? ceil_div(size, strides[i])
          : rounds_up
              ? min(ceil_div(room - span(i), strides[i]) + 1, ceil_div(size + low[i], strides[i]))
              : floor_div(room - span(i), strides[i]) + 1));
    }
  }

  // [batch, channels, places..., sizes...]. The elements of x are `spacing` apart.
  Expr slide(Expr x, Expr fill, const Dims& spacing = {}) const {
    const Shape outer = {x.size(0), x.size(1)};
    Shape padded = outer;
    IndexMap source = identity_map(x.rank());
    for (size_t i = 0; i < sizes.size(); ++i) {
      padded.push_back((places[i] - 1) * strides[i] + span(i));
      source[i + 2] = source[i + 2] * strides[i] + dilations[i] * axis(x.rank() + i);
    }
    return view(pad(x, fill, padded, join({0, 0}, low), join({1, 1}, spacing)),
                join(join(outer, places), sizes), source);
  }

  Axes axes_within() const { return axis_range(2 + std::ssize(sizes), 2 + 2 * std::ssize(sizes)); }

  Dims sizes, strides, dilations;
  std::string_view padding;
  Dims low, high, places;
};

Shape spatial(Expr x) { return pick(x.shape(), axis_range(2, x.rank())); }

Window kernel_window(const Node& node, Expr x, Expr kernel) {
  node.require(x.rank() >= 3 && kernel.rank() == x.rank(),
               "has an input of rank {} and a kernel of rank {}", x.rank(), kernel.rank());
  node.require(!node.has("kernel_shape") ||
                   node.integers("kernel_shape", x.rank() - 2, 1) == spatial(kernel),
               "has a kernel_shape that is not the shape of its kernel, {}",
               to_string(kernel.shape()));
  return {node, spatial(kernel)};
}

// Divides an axis into `groups` runs, which a new last axis counts.
Expr in_groups(const Node& node, Expr x, int along, int64_t groups) {
  Shape shape = join(x.shape(), {groups});
  shape[along] = node.divide(x.size(along), groups, "channels");
  IndexMap source = identity_map(x.rank());
  source[along] = source[along] + shape[along] * axis(x.rank());
  return view(x, shape, source);
}

Product correlate(const Node& node, const Window& window, Expr patches, Expr kernel,
                  int64_t groups) {
  const int rank = kernel.rank();
  const Shape shape = join({patches.size(0), kernel.size(0)}, window.places);
  graph::Dot axes = {{}, {}, join({1}, window.axes_within()), axis_range(1, rank)};
  IndexMap source = pick(identity_map(rank), join(other_axes(rank, {1}), {1}));
  if (groups > 1) {
    axes.lhs_batch = {patches.rank()};
    axes.rhs_batch = {rank};
    patches = in_groups(node, patches, 1, groups);
    kernel = in_groups(node, kernel, 0, groups);
    const Dim width = max(kernel.size(0), 1);
    source.back() = mod(axis(1), width);
    source.insert(source.begin(), floor_div(axis(1), width));
  }
  node.require_equal(patches.size(1), kernel.size(1),
                     "has {0} input channels in each group, and its kernel takes {1}");
  return {patches, kernel, axes, shape, source, 1};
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
  const size_t count = window.sizes.size();
  const Dims extra = node.integers("output_padding", count, 0);
  const bool has_shape = node.has("output_shape");
  const Dims wanted = node.integers(
      "output_shape",
      has_shape && node.attribute("output_shape").integers.size() == x.rank() ? x.rank() : count,
      1);
  IndexMap source = identity_map(x.rank());
  for (size_t i = 0; i < count; ++i) {
    const Dim size = x.shape()[i + 2];
    const Dim whole = window.strides[i] * (size - 1) + window.span(i) + extra[i];
    Dim places = whole - window.low[i] - window.high[i];
    if (has_shape || window.keeps_size()) {
      places = has_shape ? wanted[wanted.size() - count + i] : size * window.strides[i];
      window.share_padding(i, node.facts().simplify(max(0, whole - places)));
    }
    node.require_at_most(1, places, "would make an axis of size {1}");
    if (has_shape) {
      node.require_at_most(places, whole - extra[i] + window.strides[i] - 1,
                           "has {0} in its output_shape, and its input gives at most {1}");
    }
    window.places.push_back(places);
    window.low[i] = window.span(i) - 1 - window.low[i];
    source[i + 2] = window.sizes[i] - 1 - source[i + 2];
  }
  const Dims spacing = std::exchange(window.strides, Dims(count, 1));
  const int64_t groups = node.positive("group", 1);
  const Dim inputs = node.divide(kernel.size(0), groups, "channels"),
            outputs = max(kernel.size(1), 1);
  source[0] = (groups > 1 ? floor_div(axis(0), outputs) * inputs : 0) + axis(1);
  source[1] = groups > 1 ? mod(axis(0), outputs) : axis(0);
  const Expr turned = view(kernel, join({kernel.size(1) * groups, inputs}, window.sizes), source);
  return {with_bias(node,
                    correlate(node, window, window.slide(x, 0, spacing), turned, groups).value())};
}

Exprs causal_conv(Node& node) {
  const Expr x = node.input(0, 3), kernel = node.input(1, 3);
  Window window(node, {kernel.size(2)});
  const Shape kept = {x.size(0), x.size(1), kernel.size(2) - 1};
  const Expr history = concatenate(
      {node.has(3) ? node.input_of_shape(3, kept) : filled(node.builder, kept, 0, x.element()), x},
      2);
  window.places = {x.size(2)};
  node.require(x.size(1).constant().value_or(0) > 0, "has to have a fixed number of channels");
  Expr y = with_bias(
      node, correlate(node, window, window.slide(history, 0), kernel, x.size(1).offset()).value());
  if (node.choice("activation", {"none", "silu", "swish"}) != "none") y = y * logistic(y);
  return {y, slice(history, 2, x.size(2), kept[2])};
}

Window pooling_window(const Node& node, Expr x) {
  static_cast<void>(node.attribute("kernel_shape"));
  Window window(node, node.integers("kernel_shape", x.rank() - 2, 1));
  window.fit(node, x.shape());
  return window;
}

Exprs max_pool(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 3);
  const Window window = pooling_window(node, x);
  const Expr patches = window.slide(x, identity_of(ScalarOp::Maximum, x));
  if (!node.wants(1)) return {reduce(ScalarOp::Maximum, patches, window.axes_within())};
  const Expr row_major =
      iota(node.builder, x.shape(), linearize(identity_map(x.rank()), x.shape()));
  Exprs best =
      extremes(patches, window.slide(row_major, INT64_MAX), window.axes_within(), true, false);
  if (!node.flag("storage_order")) return best;
  // Equals are told apart in row-major order, however their positions are then numbered.
  const Exprs point = coordinates(best[1], x.shape());
  best[1] = point[0] * number(point[0], x.size(1)) + point[1];
  for (int a = x.rank() - 1; a >= 2; --a) best[1] = best[1] * number(best[1], x.size(a)) + point[a];
  return best;
}

Exprs average_pool(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 3);
  const Window window = pooling_window(node, x);
  const Expr sums = reduce(ScalarOp::Add, window.slide(x, 0), window.axes_within());
  // What rounding up adds to the padding never counts.
  Window counted = window;
  Shape real = join({1, 1}, spatial(x));
  for (size_t i = 0; node.flag("count_include_pad") && i < window.sizes.size(); ++i)
    real[i + 2] = real[i + 2] + std::exchange(counted.low[i], 0) + window.high[i];
  if (!node.flag("ceil_mode") && counted.low == Dims(window.low.size()) &&
      (node.flag("count_include_pad") || window.high == counted.low)) {
    return {sums / number(sums, element_count(window.sizes))};
  }
  const Expr ones = counted.slide(filled(node.builder, real, 1, x.element()), 0);
  return {sums / node.broadcast(reduce(ScalarOp::Add, ones, window.axes_within()), sums.shape())};
}

Expr lp_total(const Node& node, Expr x, const Axes& axes) {
  const auto p = static_cast<double>(node.positive("p", 2));
  return pow(reduce(ScalarOp::Add, pow(abs(x), p), axes), 1 / p);
}

Exprs lp_pool(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 3);
  const Window window = pooling_window(node, x);
  return {lp_total(node, window.slide(x, 0), window.axes_within())};
}

Exprs global_pool(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 2);
  const Axes axes = axis_range(2, x.rank());
  const Expr total = node.syntax.op == "GlobalAveragePool" ? mean(x, axes)
                     : node.syntax.op == "GlobalMaxPool"   ? reduce(ScalarOp::Maximum, x, axes)
                                                           : lp_total(node, x, axes);
  return {spread(total, join(total.shape(), Shape(axes.size(), 1)), {0, 1})};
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

Product convolution(const Node& node, Expr x, Expr kernel, Expr fill) {
  Window window = kernel_window(node, x, kernel);
  window.fit(node, x.shape());
  return correlate(node, window, window.slide(x, fill), kernel, node.positive("group", 1));
}

OpFamily window_ops() { return kWindowOps; }

}  // namespace tenon::onnx
