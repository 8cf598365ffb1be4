// GridSample, which reads a tensor at points that are data, and AffineGrid, which makes them.

#include "import/common/resampling.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

std::string_view padding_of(const Node& node) {
  return node.choice("padding_mode", {"zeros", "border", "reflection"});
}

// Padding applies to each tap, and not to the point.
Taps grid_taps(const Node& node, Expr unit, const Dim& size) {
  const std::string_view mode =
      node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const bool aligns = node.flag("align_corners");
  // ONNX Runtime puts a coordinate that is not finite on the first border.
  const Expr at = select(is_finite(unit), grid_coordinates(unit, size, aligns), aligns ? 0 : -0.5);
  Taps taps = mode == "nearest"
                  ? Taps{{round_even(at), full(node.builder, at.shape(), 1, at.element())}}
                  : point_taps(at, {.is_cubic = mode.ends_with("cubic")});
  if (padding_of(node) != "reflection") return taps;
  for (Tap& tap : taps) tap.position = reflected(tap.position, size, aligns);
  return taps;
}

Exprs grid_sample(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 3);
  const int count = x.rank() - 2;
  node.require(count <= 3, "samples along {} axes; Tenon supports up to 3", count);
  Shape points = node.input(1, x.rank()).shape();
  points.front() = x.size(0);
  points.back() = count;
  const Expr grid = node.input_of_shape(1, points);
  std::vector<Taps> taps;
  for (int a = 2; a < x.rank(); ++a) {
    node.require_at_most(1, x.size(a), "samples an axis of size {1}");
    taps.push_back(grid_taps(node, index_along(grid, count + 1, x.rank() - 1 - a), x.size(a)));
  }
  return {sample_points(x, taps, padding_of(node) == "zeros")};
}

Exprs affine_grid_op(Node& node) {
  const Dims sizes = node.sizes(1);
  node.require(sizes.size() == 4 || sizes.size() == 5, "has {} sizes; expected 4 or 5",
               sizes.size());
  const Shape grid(sizes.begin() + 2, sizes.end());
  for (const Dim& size : grid) node.require_at_most(0, size, "is given the size {1}");
  const Expr matrices = node.input_of_shape(0, {sizes[0], grid.size(), grid.size() + 1});
  return {affine_grid(matrices, grid, node.flag("align_corners"))};
}

constexpr OpDefinition kGridSampleOps[] = {
    {"AffineGrid", affine_grid_op, 2, "align_corners", OpDefinition::WidenedFloats},
    {"GridSample", grid_sample, 2, "align_corners mode padding_mode", OpDefinition::WidenedFloats},
};

}  // namespace

OpFamily grid_sample_ops() { return kGridSampleOps; }

}  // namespace tenon::onnx
