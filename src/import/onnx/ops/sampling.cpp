// Resize and GridSample, which read a tensor between its elements.
#include <algorithm>
#include <cmath>

#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// An antialiasing filter has a tap for each element that it covers, and each tap is a few ops.
constexpr double kMostTaps = 512;

// The weight of an element at this distance.
Expr linear_weight(Expr distance) { return maximum(1 - abs(distance), 0); }

Expr cubic_weight(Expr distance, double a) {
  const Expr d = abs(distance);
  return select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
                select(d < 2, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a, 0));
}

// How one axis is resized. Coordinates are f32, as in ONNX Runtime, so that ties fall the same way.
class AxisResizer {
 public:
  struct Request {
    Dim size;
    std::optional<double> scale;  // if it is not the ratio of the sizes
    double begin = 0, end = 1;
  };

  AxisResizer(const Node& node, Expr x, int along, const Request& request)
      : node_(node),
        x_(x),
        along_(along),
        request_(request),
        from_(x.size(along)),
        shape_(x.shape()),
        transform_(node.version < 11
                       ? "asymmetric"
                       : node.choice("coordinate_transformation_mode",
                                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                      "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                      "tf_crop_and_resize"})) {
    shape_[along] = request.size;
    if (!request.scale && from_.is_constant() && request.size.is_constant())
      request_.scale =
          static_cast<double>(request.size.offset()) / static_cast<double>(from_.offset());
  }

  Expr resized() const {
    const bool crops = transform_ == "tf_crop_and_resize";
    if (request_.size == from_ && request_.scale.value_or(1) == 1 && !crops &&
        transform_ != "tf_half_pixel_for_nn")
      return x_;
    node_.require_at_most(1, from_, "resizes an axis of size {1}");
    const Expr at = coordinates();
    const std::string_view mode = node_.choice("mode", {"nearest", "linear", "cubic"});
    const Expr y = mode == "nearest" ? element_at(nearest(at)) : interpolated(at, mode == "cubic");
    if (!crops) return y;
    return select(everywhere((at < 0) | (at > number(at, from_ - 1))),
                  node_.real("extrapolation_value", 0), y);
  }

 private:
  Expr everywhere(Expr row) const { return spread(row, shape_, {along_}); }
  Expr element_at(Expr position) const { return gather(x_, along_, everywhere(position.to(kI32))); }

  Expr coordinates() const {
    const Expr i = iota(node_.builder, {request_.size}, axis(0), kF32);
    const Expr from = number(i, from_), to = number(i, request_.size);
    const Expr scale = request_.scale ? i.like(*request_.scale) : to / from;
    const Expr centered = (i + 0.5) / scale - 0.5;
    if (transform_ == "half_pixel") return centered;
    if (transform_ == "half_pixel_symmetric")
      return from / 2 * (1 - to / (scale * from)) + centered;
    if (transform_ == "pytorch_half_pixel") return select(to > 1, centered, 0);
    if (transform_ == "asymmetric") return i / scale;
    if (transform_ == "tf_half_pixel_for_nn") return (i + 0.5) / scale;
    if (transform_ == "align_corners")
      return select(to > 1, i * (from - 1) / (scale * from - 1), 0);
    const double begin = request_.begin, end = request_.end;
    return select(to > 1, begin * (from - 1) + i * (end - begin) * (from - 1) / (to - 1),
                  (begin + end) / 2 * (from - 1));
  }

  Expr nearest(Expr at) const {
    const std::string_view rounding =
        node_.version < 11 ? (request_.scale.value_or(1) < 1 ? "ceil" : "floor")
                           : node_.choice("nearest_mode", {"round_prefer_floor",
                                                           "round_prefer_ceil", "floor", "ceil"});
    if (rounding.starts_with("round"))
      return rounding.ends_with("floor") ? ceil(at - 0.5) : floor(at + 0.5);
    return rounding == "floor" ? floor(at) : ceil(at);
  }

  // Shrinking with antialiasing stretches the filter.
  Expr interpolated(Expr at, bool is_cubic) const {
    const bool antialiases = node_.flag("antialias");
    node_.require(!antialiases || request_.scale, "antialiases by a scale that is not a constant");
    const double stretch = antialiases ? std::min(1.0, *request_.scale) : 1;
    const double reach = std::ceil((is_cubic ? 2 : 1) / stretch);
    node_.require(2 * reach <= kMostTaps, "antialiases over more than {} elements", kMostTaps);
    Exprs positions, weights;
    std::optional<Expr> total;
    for (int tap = 1 - static_cast<int>(reach); tap <= reach; ++tap) {
      const Expr position = positions.emplace_back(floor(at) + tap);
      const Expr distance = (position - at) * stretch;
      Expr weight = is_cubic ? cubic_weight(distance, node_.real("cubic_coeff_a", -0.75))
                             : linear_weight(distance);
      if (node_.flag("exclude_outside"))
        weight = select((position < 0) | (position >= number(at, from_)), 0, weight);
      weights.push_back(weight);
      total = total ? *total + weight : weight;
    }
    std::optional<Expr> sum;
    for (size_t i = 0; i < weights.size(); ++i) {
      const Expr term =
          element_at(positions[i]) * everywhere((weights[i] / *total).to(x_.element()));
      sum = sum ? *sum + term : term;
    }
    return *sum;
  }

  const Node& node_;
  Expr x_;
  int along_;
  Request request_;
  Dim from_;
  Shape shape_;
  std::string_view transform_;
};

using Requests = std::vector<AxisResizer::Request>;

// Scales are f32, and so is their product with a size. Whole numbers and their inverses stay exact.
Dim scaled_size(const Node& node, const Dim& size, double scale) {
  node.require(scale > 0 && scale < 1 << 30, "has the scale {}", scale);
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  if (int exponent = 0; std::frexp(scale, &exponent) == 0.5 && exponent > -30)
    return floor_div(size, int64_t{1} << (1 - exponent));
  Dim scaled = node.translator.sizes_of(
      node, floor(iota(node.builder, {}, size).to(kF32) * scale).to(kI64))[0];
  node.require_at_most(0, scaled, "makes an axis of size {1}");
  return scaled;
}

Requests by_scales(const Node& node, const Shape& shape, const std::vector<double>& scales) {
  node.require(scales.size() == shape.size(), "has {} scales for {} axes", scales.size(),
               shape.size());
  Requests requests;
  for (size_t i = 0; i < shape.size(); ++i)
    requests.push_back({scaled_size(node, shape[i], scales[i]), scales[i]});
  return requests;
}

Requests by_sizes(const Node& node, const Shape& shape) {
  const std::string_view policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Dims sizes;
  if (policy == "stretch" && !node.flag("antialias")) {
    sizes = node.sizes(3);
  } else {
    for (const int64_t size : node.constant_integers(3)) sizes.emplace_back(size);
  }
  node.require(sizes.size() == shape.size(), "has {} sizes for {} axes", sizes.size(),
               shape.size());
  Requests requests;
  for (const Dim& size : sizes) {
    node.require_at_most(0, size, "is given the size {1}");
    requests.push_back({size});
  }
  if (policy == "stretch" || requests.empty()) return requests;
  std::vector<double> ratios;
  for (size_t i = 0; i < shape.size(); ++i) {
    node.require(shape[i].constant().value_or(0) > 0,
                 "keeps the aspect ratio of sizes that are not fixed");
    ratios.push_back(static_cast<double>(sizes[i].offset()) /
                     static_cast<double>(shape[i].offset()));
  }
  const double scale = policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
  for (size_t i = 0; i < shape.size(); ++i)
    requests[i] = {std::llround(scale * static_cast<double>(shape[i].offset())), scale};
  return requests;
}

Exprs resize(Node& node) {
  const Expr x = node.input(0);
  const Axes axes = node.has("axes") ? node.axes(node.attribute("axes").integers, x.rank())
                                     : axis_range(0, x.rank());
  const Shape shape = pick(x.shape(), axes);
  Requests requests = node.has(3) ? by_sizes(node, shape)
                      : node.has("scales")
                          ? by_scales(node, shape, node.attribute("scales").reals)
                          : by_scales(node, shape, node.constant_reals(node.version < 11 ? 1 : 2));
  if (node.has("coordinate_transformation_mode") &&
      node.attribute("coordinate_transformation_mode").texts ==
          std::vector<std::string_view>{"tf_crop_and_resize"}) {
    const std::vector<double> region = node.constant_reals(1);
    node.require(region.size() == 2 * axes.size(), "has {} bounds for {} axes", region.size(),
                 axes.size());
    for (size_t i = 0; i < axes.size(); ++i)
      requests[i].begin = region[i], requests[i].end = region[axes.size() + i];
  }
  const bool interpolates = node.choice("mode", {"nearest", "linear", "cubic"}) != "nearest";
  Expr y = interpolates && x.element() != kF64 ? x.to(kF32) : x;
  for (size_t i = 0; i < axes.size(); ++i) y = AxisResizer(node, y, axes[i], requests[i]).resized();
  return {y.to(x.element())};
}

// An element that a sample takes in along one axis, for each point of the grid.
struct Tap {
  Expr position, weight;
};

std::vector<Tap> grid_taps(const Node& node, Expr unit, const Dim& size) {
  const std::string_view mode =
      node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  const double margin = node.flag("align_corners") ? 0 : 0.5;
  const Expr last = number(unit, size - 1);
  const Expr span = last + 2 * margin;
  const auto reflect = [&](Expr at) {
    const Expr phase = abs(at + margin) % (2 * span);
    return select(span > 0, minimum(phase, 2 * span - phase) - margin, 0);
  };
  Expr at = (unit + 1) / 2 * span - margin;
  const bool is_cubic = mode.ends_with("cubic");
  if (padding == "reflection" && !is_cubic) at = reflect(at);
  if (padding != "zeros" && !is_cubic) at = maximum(minimum(at, last), 0);

  std::vector<Tap> taps;
  if (mode == "nearest")
    taps.push_back({round_even(at), filled(node.builder, at.shape(), 1, at.element())});
  for (int tap = is_cubic ? -1 : 0; mode != "nearest" && tap <= (is_cubic ? 2 : 1); ++tap) {
    const Expr position = floor(at) + tap;
    taps.push_back(
        {position, is_cubic ? cubic_weight(position - at, -0.75) : linear_weight(position - at)});
  }
  for (auto& [position, weight] : taps) {
    if (padding == "zeros") weight = select((position < 0) | (position > last), 0, weight);
    position = (padding == "reflection" ? reflect(position) : position).to(kI32);
  }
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
  const Shape shape = join({x.size(0), x.size(1)}, pick(points, axis_range(1, count + 1)));
  const auto everywhere = [&](Expr of_points) { return unreduce(of_points, shape, {1}); };

  graph::Gather element = {join({axis(0), axis(1)}, IndexMap(count))};
  std::vector<std::vector<Tap>> taps;
  for (int a = 2; a < x.rank(); ++a) {
    node.require_at_most(1, x.size(a), "samples an axis of size {1}");
    element.starts.push_back({a, x.size(a) - 1});
    taps.push_back(grid_taps(node, layer(grid, count + 1, x.rank() - 1 - a), x.size(a)));
  }
  const std::function<Expr(const Exprs&)> sample = [&](const Exprs& positions) {
    if (positions.size() == taps.size())
      return x.with(
          node.builder.append_one(element, values_of(join({x}, positions)), {x.element(), shape}));
    std::optional<Expr> sum;
    for (const auto& [position, weight] : taps[positions.size()]) {
      const Expr term =
          sample(join(positions, {everywhere(position)})) * everywhere(weight.to(x.element()));
      sum = sum ? *sum + term : term;
    }
    return *sum;
  };
  return {sample({})};
}

constexpr OpDefinition kOps[] = {
    {"GridSample", grid_sample, 2, "align_corners mode padding_mode", OpDefinition::WidenedFloats},
    {"Resize", resize, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", resize, 2, "mode scales"},
};

}  // namespace

OpFamily sampling_ops() { return kOps; }

}  // namespace tenon::onnx
