// Resize and Upsample.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "import/common/resampling.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// A scale is an f32, so a coordinate this near to halfway was meant to be halfway.
constexpr double kTieMargin = 1e-6;
// ONNX Runtime blends bytes whose channels come last at coordinates that are multiples of this.
constexpr double kByteCoordinateStep = 0x1p-10;

std::string_view mode_of(const Node& node) {
  return node.choice("mode", {"nearest", "linear", "cubic"});
}

std::string_view transform_of(const Node& node) {
  if (node.version < 11) return "asymmetric";
  return node.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

// How one axis is resized.
struct Request {
  int along;
  Dim from, to;
  std::optional<double> scale;  // if it is not the ratio of the sizes
  double begin = 0, end = 1;    // of the part that is cropped

  bool changes_nothing() const {
    return from == to && scale.value_or(1) == 1 && begin == 0 && end == 1;
  }
};

// Where each element of a resized axis comes from. Its tensors run along that axis alone.
class AxisSampler {
 public:
  AxisSampler(const Node& node, const Request& request)
      : node_(node), request_(request), transform_(transform_of(node)) {}

  // From sizes, a coordinate is one quotient of integers, which in f64 is whole or halfway exactly
  // when it should be.
  Expr nearest() const {
    const std::string_view rounding =
        node_.version < 11 ? (request_.scale.value_or(1) < 1 ? "ceil" : "floor")
                           : node_.choice("nearest_mode", {"round_prefer_floor",
                                                           "round_prefer_ceil", "floor", "ceil"});
    const bool is_exact = !request_.scale && transform_ != "tf_crop_and_resize";
    const Expr at = is_exact ? exact_coordinates() : coordinates();
    if (!rounding.starts_with("round")) return rounding == "floor" ? floor(at) : ceil(at);
    const Expr excess = at - floor(at) - 0.5;
    const double margin = is_exact ? 0 : kTieMargin;
    return select(rounding.ends_with("floor") ? excess > margin : excess >= -margin, ceil(at),
                  floor(at));
  }

  // Coarse ones are f64, so their sums are exact.
  Taps two_taps(bool is_coarse) const {
    Expr at = coordinates();
    at = maximum(minimum(at, number(at, request_.from - 1)), 0);
    if (is_coarse) at = (floor(at / kByteCoordinateStep) * kByteCoordinateStep).to(kF64);
    return linear_taps(at, request_.from);
  }

  Expr blended(Expr x) const {
    const auto& [along, from, to, scale, begin, end] = request_;
    const bool is_cubic = mode_of(node_) == "cubic";
    const Filter filter = {is_cubic, node_.real("cubic_coeff_a", -0.75),
                           node_.flag("exclude_outside")};
    if (!node_.flag("antialias"))
      return blend(x, along, is_cubic ? filter_taps(coordinates(), from, filter) : two_taps(false));
    const int64_t radius = filter.radius();
    const Dim reach = scale ? static_cast<int64_t>(std::ceil(radius / std::min(1.0, *scale)))
                            : max(radius, ceil_div(radius * from, max(to, 1)));
    const Expr at = coordinates();
    return blend(x, along, antialiased_taps(at, from, filter, scale_like(at), reach));
  }

  Expr extrapolated(Expr y) const {
    if (transform_ != "tf_crop_and_resize") return y;
    return select(broadcast(is_outside(coordinates(), request_.from), y.shape(), {request_.along}),
                  node_.real("extrapolation_value", 0), y);
  }

 private:
  Expr scale_like(Expr x) const {
    return request_.scale ? x.like(*request_.scale)
                          : number(x, request_.to) / number(x, request_.from);
  }

  Expr exact_coordinates() const {
    const Expr i = iota(node_.builder, {request_.to}, axis(0), kF64);
    const Expr from = number(i, request_.from), to = number(i, request_.to);
    if (transform_ == "align_corners") return i * (from - 1) / maximum(to - 1, 1);
    if (transform_ == "asymmetric") return i * from / to;
    if (transform_ == "tf_half_pixel_for_nn") return select(from == to, i, (i + 0.5) * from / to);
    const Expr centered = ((i + 0.5) * from - 0.5 * to) / to;
    return transform_ == "pytorch_half_pixel" ? select(to > 1, centered, 0) : centered;
  }

  // In f32, and rounded at the same steps as ONNX Runtime's.
  Expr coordinates() const {
    const Expr i = iota(node_.builder, {request_.to}, axis(0), kF32);
    const Expr from = number(i, request_.from), to = number(i, request_.to);
    const Expr scale = scale_like(i);
    const Expr length = request_.scale ? scale * from : to;  // which need not be whole
    const Expr centered = (i + 0.5) / scale - 0.5;
    if (transform_ == "half_pixel") return centered;
    if (transform_ == "half_pixel_symmetric") {
      const Expr offset = (from / 2 * (1 - to / (scale * from))).to(kF64);
      return (offset + (i.to(kF64) + 0.5) / scale.to(kF64) - 0.5).to(kF32);
    }
    if (transform_ == "pytorch_half_pixel") return select(to > 1, centered, 0);
    if (transform_ == "asymmetric") return i / scale;
    if (transform_ == "tf_half_pixel_for_nn") return select(scale == 1, i, (i + 0.5) / scale);
    if (transform_ == "align_corners") return select(to > 1, i * (from - 1) / (length - 1), 0);
    const double begin = request_.begin, end = request_.end;
    return select(to > 1, begin * (from - 1) + i * (end - begin) * (from - 1) / (to - 1),
                  (begin + end) / 2 * (from - 1));
  }

  const Node& node_;
  Request request_;
  std::string_view transform_;
};

using Requests = std::vector<Request>;

// Scales are f32, and so is their product with a size. Whole numbers and their inverses stay exact.
Dim scaled_size(const Node& node, const Dim& size, double scale) {
  node.require(scale > 0 && scale < 1 << 30 && (scale >= 1 || node.syntax.op == "Resize"),
               "has the scale {}", scale);
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  if (int exponent = 0; std::frexp(scale, &exponent) == 0.5 && exponent > -30)
    return floor_div(size, int64_t{1} << (1 - exponent));
  const Expr real = size.is_constant()
                        ? full(node.builder, {}, static_cast<double>(size.offset()), kF32)
                        : iota(node.builder, {}, size).to(kF32);
  Dim scaled = node.translator.sizes_of(node, floor(real * scale).to(kI64))[0];
  node.require_at_most(0, scaled, "makes an axis of size {1}");
  return scaled;
}

Requests by_scales(const Node& node, const Axes& axes) {
  const std::vector<double> scales = node.has("scales")
                                         ? node.attribute("scales").reals
                                         : node.constant_reals(node.version < 11 ? 1 : 2);
  node.require(scales.size() == axes.size(), "has {} scales for {} axes", scales.size(),
               axes.size());
  Requests requests;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim from = node.input(0).size(axes[i]);
    requests.push_back({axes[i], from, scaled_size(node, from, scales[i]), scales[i]});
  }
  return requests;
}

void keep_aspect_ratio(const Node& node, Requests& requests, bool fits_within) {
  std::vector<float> ratios;
  for (const Request& request : requests) {
    node.require(request.from.constant().value_or(0) > 0,
                 "keeps the aspect ratio of sizes that are not fixed");
    ratios.push_back(static_cast<float>(request.to.offset()) /
                     static_cast<float>(request.from.offset()));
  }
  const float scale = fits_within ? std::ranges::min(ratios) : std::ranges::max(ratios);
  for (Request& request : requests) {
    request.to = std::llround(scale * static_cast<float>(request.from.offset()));
    request.scale = scale;
  }
}

Requests by_sizes(const Node& node, const Axes& axes) {
  const std::string_view policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Dims sizes;
  if (policy == "stretch") {
    sizes = node.sizes(3);
  } else {
    for (const int64_t size : node.constant_integers(3)) sizes.emplace_back(size);
  }
  node.require(sizes.size() == axes.size(), "has {} sizes for {} axes", sizes.size(), axes.size());
  Requests requests;
  for (size_t i = 0; i < axes.size(); ++i) {
    node.require_at_most(0, sizes[i], "is given the size {1}");
    requests.push_back({axes[i], node.input(0).size(axes[i]), sizes[i]});
  }
  if (policy != "stretch" && !requests.empty())
    keep_aspect_ratio(node, requests, policy == "not_larger");
  return requests;
}

// Of the axes that change, from the first to the last.
Requests requests_of(const Node& node) {
  const int rank = node.input(0).rank();
  const Axes axes =
      node.has("axes") ? node.axes(node.attribute("axes").integers, rank) : axis_range(0, rank);
  const bool has_sizes = node.has(3) && element_count(node.input(3).shape()) != 0;
  node.require(!has_sizes || !node.has(2) || element_count(node.input(2).shape()) == 0,
               "has both scales and sizes");
  Requests requests = has_sizes ? by_sizes(node, axes) : by_scales(node, axes);
  if (transform_of(node) == "tf_crop_and_resize") {
    const std::vector<double> region = node.constant_reals(1);
    node.require(region.size() == 2 * axes.size(), "has {} bounds for {} axes", region.size(),
                 axes.size());
    for (size_t i = 0; i < axes.size(); ++i)
      requests[i].begin = region[i], requests[i].end = region[axes.size() + i];
  }
  std::erase_if(requests, std::mem_fn(&Request::changes_nothing));
  std::ranges::sort(requests, {}, &Request::along);
  for (const Request& request : requests)
    node.require_at_most(min(request.to, 1), request.from, "resizes an axis of size {1}");
  return requests;
}

// One axis at a time. Integers are rounded after each, as in Pillow.
Expr filtered(const Node& node, Expr x, const Requests& requests) {
  for (const Request& request : std::views::reverse(requests)) {
    const Expr real = AxisSampler(node, request).blended(x);
    x = x.element().is_float() ? real : floor(real + 0.5).to(x.element());
  }
  return x;
}

// ONNX Runtime truncates a linear blend of integers. That shows each rounding error before it, so
// this makes the same ones: it sums over the corners, whose weights are products.
Expr truncated_blend(const Node& node, Expr x, const Requests& requests, bool is_coarse) {
  struct Corner {
    Expr elements;
    Exprs weights;
  };
  std::vector<Corner> corners = {{x}};
  for (const Request& request : requests) {
    const Taps taps = AxisSampler(node, request).two_taps(is_coarse);
    for (const Corner& corner : std::exchange(corners, {})) {
      for (const auto& [position, weight] : taps)
        corners.push_back({take(corner.elements, request.along, position.to(kI32)),
                           join(corner.weights, {weight})});
    }
  }
  Exprs terms;
  for (const auto& [elements, weights] : corners) {
    Expr share = weights[0].like(1);
    for (size_t i = weights.size(); i-- > 0;)
      share = share * broadcast(weights[i], elements.shape(), {requests[i].along});
    terms.push_back(share * elements.to(share.element()));
  }
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0]).to(x.element());
}

// The axes of the image are blended at once, whether or not each changes.
Expr linear_of_integers(const Node& node, Expr x, const Requests& requests) {
  const auto find = [&](int along) { return std::ranges::find(requests, along, &Request::along); };
  const int rank = x.rank();
  const bool has_channels_last =
      rank == 4 && find(1) != requests.end() && find(3) == requests.end();
  const Axes image =
      has_channels_last ? Axes{1, 2} : axis_range(std::max(0, rank - 2 - rank % 2), rank);
  Requests together;
  for (const int along : axis_range(0, rank)) {
    const bool changes = find(along) != requests.end();
    const Request request = changes ? *find(along) : Request{along, x.size(along), x.size(along)};
    if (std::ranges::count(image, along) > 0) {
      together.push_back(request);
    } else if (changes) {
      x = truncated_blend(node, x, {request}, false);
    }
  }
  return truncated_blend(node, x, together, has_channels_last && x.element().bits == 8);
}

Exprs resize(Node& node) {
  const Requests requests = requests_of(node);
  const ElementType element = node.input(0).element();
  if (requests.empty()) return {node.input(0)};
  Expr y = node.wide_input(0);
  if (mode_of(node) == "nearest") {
    for (const Request& request : requests)
      y = take(y, request.along, AxisSampler(node, request).nearest().to(kI32));
  } else if (element.is_integer() && mode_of(node) == "linear" && !node.flag("antialias")) {
    y = linear_of_integers(node, y, requests);
  } else {
    y = filtered(node, y, requests);
  }
  for (const Request& request : requests) y = AxisSampler(node, request).extrapolated(y);
  return {y.to(element)};
}

constexpr OpDefinition kResizeOps[] = {
    {"Resize", resize, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", resize, 2, "mode scales"},
};

}  // namespace

OpFamily resize_ops() { return kResizeOps; }

}  // namespace tenon::onnx
