// Convolutions, plain and transposed, their gradients, and im2col and its transpose.
#include <array>

#include "import/aten/ops/spatial.h"
#include "import/aten/ops/table.h"
#include "import/common/indexing.h"
#include "import/common/products.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

// The three products that link a kernel, the `wide` tensor that it slides over, and the `narrow`
// one that has an element for each of its places. A transposed convolution makes the wide one.
class ConvolutionLayer {
 public:
  ConvolutionLayer(const Node& node, const Shape& wide, const Shape& narrow)
      : node_(node),
        kernel_(node.tensor("weight")),
        groups_(node.integer("groups", 1)),
        wide_(wide) {
    const int rank = kernel_.rank();
    node.require(rank >= 3 && wide.size() == rank && narrow.size() == rank,
                 "links the shapes {} and {} by the kernel {}", to_string(wide), to_string(narrow),
                 type_name(kernel_));
    node.require_equal(node.divide(wide[1], groups_, "channels"), kernel_.size(1),
                       "has {0} channels in each group, and its kernel takes {1}");
    node.require_equal(narrow[1], kernel_.size(0), "has {0} channels, and its kernel {1}");
    node.divide(narrow[1], groups_, "channels");
    window_ = read_window(node, spatial(), pick(kernel_.shape(), spatial()));
    first_taps_.resize(rank);
    for (WindowAxis& w : window_) {
      drop_idle_taps(w, narrow[w.along]);
      w.set_output_size(narrow[w.along]);
    }
  }

  Expr narrow_from(Expr wide) const { return product(wide, used_kernel(), window_); }

  Expr wide_from(Expr narrow) const {
    Window window = window_;
    for (WindowAxis& w : window) w.transpose(wide_[w.along]);
    return product(narrow, transpose_kernel(node_.facts(), used_kernel(), groups_), window);
  }

  Expr kernel_from(Expr wide, Expr narrow) const {
    const Expr used = kernel_gradient(node_.facts(), wide, narrow, window_, groups_);
    if (pick(used.shape(), spatial()) == pick(kernel_.shape(), spatial())) return used;
    IndexMap target = identity_map(used.rank());
    for (const int a : spatial()) target[a] = target[a] + first_taps_[a];
    return scatter(full(node_.builder, kernel_.shape(), 0, used.element()),
                   {target, {}, graph::Scatter::Clamp}, used, {});
  }

 private:
  Axes spatial() const { return axis_range(2, kernel_.rank()); }

  // On a small image, the outer taps may meet nothing but padding.
  void drop_idle_taps(WindowAxis& w, const Dim& places) {
    const Dim first = max(0, ceil_div(w.low - (places - 1) * w.stride, w.dilation));
    const Dim count = min(w.size, floor_div(w.low + wide_[w.along] - 1, w.dilation) + 1) - first;
    if (!first.is_constant() || count.constant().value_or(0) < 1) return;
    first_taps_[w.along] = first;
    w.low = w.low - first * w.dilation;
    w.size = count;
  }

  Expr used_kernel() const {
    Expr used = kernel_;
    for (const WindowAxis& w : window_) used = slice(used, w.along, first_taps_[w.along], w.size);
    return used;
  }

  Expr product(Expr x, Expr kernel, const Window& window) const {
    const Convolution form = Convolution::channels_first(x.rank(), groups_);
    return convolve(node_.facts(), x, 0, kernel, window, form).value(accumulator_type(x.element()));
  }

  const Node& node_;
  Expr kernel_;
  int64_t groups_;
  Shape wide_;
  Window window_;
  Index first_taps_;
};

Exprs convolution_op(Node& node) {
  const Expr given = node.tensor("input");
  const bool has_batch = given.rank() == node.tensor("weight").rank();
  const Expr x = has_batch ? given : insert_axis(given, 0);
  const Shape made = has_batch ? node.shape() : inserted(node.shape(), 0, 1);
  Expr y = node.flag("transposed", node.syntax.op.starts_with("conv_transpose"))
               ? ConvolutionLayer(node, made, x.shape()).wide_from(x)
               : ConvolutionLayer(node, x.shape(), made).narrow_from(x);
  if (node.has("bias"))
    y = y + node.vector_along(node.tensor("bias").to(y.element()), y.shape(), 1);
  return {has_batch ? y : index_along(y, 0, 0)};
}

Exprs convolution_backward_op(Node& node) {
  const Expr x = node.tensor("input"), incoming = node.tensor("grad_output");
  const bool is_transposed = node.flag("transposed");
  const Expr wide = is_transposed ? incoming : x, narrow = is_transposed ? x : incoming;
  const ConvolutionLayer layer(node, wide.shape(), narrow.shape());
  const Expr of_bias = reduce(ScalarOp::Add, widen(incoming), other_axes(x.rank(), {1}));
  const Expr of_kernel = layer.kernel_from(wide, narrow);
  return {is_transposed ? layer.narrow_from(incoming) : layer.wide_from(incoming), of_kernel,
          of_bias};
}

// Over the last two axes of an image of this shape, which may lack its batch.
Window patch_window(const Node& node, const Shape& image) {
  const auto rank = std::ssize(image);
  node.require(rank == 3 || rank == 4, "has an image of shape {}", to_string(image));
  Window window =
      read_window(node, axis_range(rank - 2, rank), per_axis(node, "kernel_size", 2, {}));
  for (WindowAxis& w : window) w.fit(node.facts(), image[w.along]);
  return window;
}

Expr as_columns(const Node& node, Expr x, const Shape& shape) {
  node.require_equal(element_count(x.shape()), element_count(shape),
                     "has {0} elements in its columns; expected {1}");
  return reshape(x, shape);
}

Exprs im2col_op(Node& node) {
  const Expr x = node.tensor("self");
  const Expr patches = slide(x, 0, patch_window(node, x.shape()));
  const int rank = x.rank();
  const Axes order = join(axis_range(0, rank - 2), {rank, rank + 1, rank - 2, rank - 1});
  return {as_columns(node, transpose(patches, order), node.shape())};
}

Exprs col2im_op(Node& node) {
  const Shape image = node.shape();
  const Window window = patch_window(node, image);
  const int rank = static_cast<int>(image.size());
  const Shape taps = {window[0].size, window[1].size};
  const Shape outer = join(pick(image, axis_range(0, rank - 2)), taps);
  const Expr planes = as_columns(node, widen(node.tensor("self")),
                                 join(outer, {window[0].output_size, window[1].output_size}));
  return {overlap_add(node.facts(), planes, window, image)};
}

constexpr auto kConvolutionOps = std::to_array<OpDefinition>({
    {"convolution _convolution conv1d conv2d conv3d conv1d.padding conv2d.padding conv3d.padding "
     "conv_transpose1d conv_transpose2d.input conv_transpose3d.input",
     convolution_op},
    {"convolution_backward", convolution_backward_op},
    {"im2col", im2col_op, OpDefinition::ByParts},
    {"col2im", col2im_op, OpDefinition::ByParts},
});

}  // namespace

OpFamily convolution_ops() { return kConvolutionOps; }

}  // namespace tenon::aten
