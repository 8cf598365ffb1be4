// Ops that lay the patches of a sliding window back on an image, or read them at offsets.
#include <numeric>

#include "import/common/control_flow.h"
#include "import/common/resampling.h"
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/table.h"
#include "import/onnx/ops/windows.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

Shape taps_of(const Window& window) {
  Shape taps;
  for (const WindowAxis& w : window) taps.push_back(w.size);
  return taps;
}

Shape places_of(const Window& window) {
  Shape places;
  for (const WindowAxis& w : window) places.push_back(w.output_size);
  return places;
}

Exprs columns_to_image(Node& node) {
  const Expr columns = node.input(0, 3);
  const Dims sides = node.sizes(1), block = node.sizes(2);
  node.require(sides.size() == block.size(), "has an image of {} axes, and a block of {}",
               sides.size(), block.size());
  for (const Dim& side : sides) node.require_at_most(0, side, "is given the size {1}");
  Window window = read_window(node, block);
  const Shape outer = {columns.size(0), node.divide(columns.size(1), element_count(block), "rows")};
  window = fit_window(node, window, join(outer, sides));
  node.require_equal(columns.size(2), element_count(places_of(window)),
                     "has {0} columns, and its image has room for {1} blocks");
  const Expr planes = reshape(columns, join(join(outer, block), places_of(window)));
  return {overlap_add(node.facts(), planes, window, join(outer, sides))};
}

// Whether each index, as a position in an image of this shape, lies in its own element's window.
Expr fit_their_windows(Expr indices, const Window& window, const Shape& image) {
  const Shape shape = indices.shape();
  const Exprs point = coordinates(indices, image);
  Expr fits = indices < number(indices, element_count(image));
  for (const WindowAxis& w : window) {
    const Expr tap =
        point[w.along] - iota(indices.builder(), shape, w.stride * axis(w.along) - w.low);
    fits = fits & (tap >= 0) & (tap < number(tap, w.size));
  }
  return reduce(ScalarOp::Minimum, fits, axis_range(0, indices.rank()));
}

// Indices count through the image that was pooled. MaxPool's own come from one of the output's
// shape, but ONNX also lets them come from the least one, which is then padded to that shape.
Expr positions_in_output(Expr indices, const Window& window, const Shape& least,
                         const Shape& output) {
  if (least == output) return indices;
  Dim difference = 0;
  for (size_t a = 0; a < least.size(); ++a)
    difference = difference + max(least[a] - output[a], output[a] - least[a]);
  const auto when = [](Expr condition, Expr otherwise, const std::function<Expr()>& then) {
    return branch(condition, [&](bool holds) { return Exprs{holds ? then() : otherwise}; })[0];
  };
  return when(iota(indices.builder(), {}, difference) > 0, indices, [&] {
    return when(~fit_their_windows(indices, window, output), indices, [&] {
      const Exprs point = coordinates(indices, least);
      Expr moved = point[0];
      for (size_t a = 1; a < point.size(); ++a) moved = moved * number(moved, output[a]) + point[a];
      return select(fit_their_windows(indices, window, least), moved, indices);
    });
  });
}

Exprs max_unpool(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 3);
  static_cast<void>(node.attribute("kernel_shape"));
  const Window window = read_window(node, node.integers("kernel_shape", x.rank() - 2, 1));
  Shape least = x.shape();
  for (const WindowAxis& w : window) {
    least[w.along] = (x.size(w.along) - 1) * w.stride + w.size - w.low - w.high;
    node.require_at_most(1, least[w.along], "would make an axis of size {1}");
  }
  const Shape shape = node.has(2) ? node.sizes(2) : least;
  node.require(shape.size() == least.size(), "has an output_shape of {} axes; expected {}",
               shape.size(), least.size());
  for (const Dim& size : shape) node.require_at_most(0, size, "is given the size {1}");
  const Dim count = element_count(shape);
  node.require_at_most(element_count(least), count,
                       "has an output_shape of {1} elements; expected at least {0}");
  const Expr indices = node.conform(node.indices(1), x.shape()).to(kI64);
  require_all_within(node, indices, 0, count,
                     "has the index {}, which is out of range for {} elements");
  const Expr positions = positions_in_output(indices, window, least, shape);
  const Expr zeros = full(node.builder, {count}, 0, x.element());
  return {reshape(scatter_along(zeros, 0, ravel(positions), ravel(x)), shape)};
}

// Samples the patches, as [batch, places, taps, channels], and multiplies them by the kernel.
Exprs deformed_conv(Node& node) {
  const Expr x = node.input(0), kernel = node.input(1);
  const Window window = fit_window(node, kernel_window(node, x, kernel), x.shape());
  const Dim batch = x.size(0), rank = window.size();
  const Shape taps = taps_of(window), places = places_of(window);
  const Dim tap_count = element_count(taps), place_count = element_count(places);

  // Each group of channels has offsets of its own, and is an image of its own here.
  const int64_t bands = node.positive("offset_group", 1);
  const Shape banded = replaced(x.shape(), 1, node.divide(x.size(1), bands, "channels"));
  const Expr pixels =
      stored(move_axis(reshape(x, replaced(banded, 0, batch * bands)), 1, x.rank() - 1));
  const Shape points = join({batch, bands, tap_count}, places);
  const auto at_points = [&](size_t input, const Dim& parts, const Dim& part) {
    const Expr all = node.input_of_shape(input, join({batch, bands * tap_count * parts}, places));
    return index_along(reshape(all, inserted(points, 3, parts)), 3, part);
  };
  const Index tap = delinearize(axis(2), taps);
  std::vector<Taps> around;
  for (size_t a = 0; a < window.size(); ++a) {
    const WindowAxis& w = window[a];
    node.require_at_most(1, x.size(w.along), "samples an axis of size {1}");
    const Dim undeformed = w.stride * axis(3 + a) + tap[a] * w.dilation - w.low;
    const Expr at = iota(node.builder, points, undeformed, x.element()) + at_points(2, rank, a);
    around.push_back(point_taps(at, {}));
    for (auto& [position, weight] : around.back()) {
      weight = select(is_outside(position, x.size(w.along)) | is_nan(at), 0, weight);
      if (a == 0 && node.has(4)) weight = weight * at_points(4, 1, 0);
    }
  }
  const Expr images = iota(node.builder, points, Dim(axis(0)) * bands + axis(1));
  const Exprs terms = weighted_pixels(pixels, images, around);
  const Expr samples = std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
  const Axes order = join(join({0}, axis_range(3, x.rank() + 1)), {2, 1, x.rank() + 1});
  const Expr patches = stored(transpose(samples, order));

  const int64_t groups = node.positive("group", 1);
  const Dim width = node.divide(kernel.size(0), groups, "channels");
  const Dim depth =
      node.require_equal(node.divide(x.size(1), groups, "channels"), kernel.size(1),
                         "has {0} input channels in each group, and its kernel takes {1}");
  const Expr product =
      dot(reshape(patches, {batch, place_count, tap_count, groups, depth}),
          reshape(kernel, {groups, width, depth, tap_count}), {{3}, {0}, {2, 4}, {3, 2}});
  const Expr y = reshape(transpose(product, {1, 0, 3, 2}), join({batch, groups * width}, places));
  return {node.has(3) ? y + node.vector_along(node.input(3), y.shape(), 1) : y};
}

constexpr OpDefinition kPatchOps[] = {
    {"Col2Im", columns_to_image, 3, "dilations pads strides", Widened},
    {"DeformConv", deformed_conv, 5, "dilations group kernel_shape offset_group pads strides",
     WidenedFloats},
    {"MaxUnpool", max_unpool, 3, "kernel_shape pads strides", Moves},
};

}  // namespace

OpFamily patch_ops() { return kPatchOps; }

}  // namespace tenon::onnx
