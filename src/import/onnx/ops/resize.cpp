// Resize and Upsample.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "import/onnx/ops/filters.h"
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

Expr as_real(Expr x) { return x.element().is_float() ? x : x.to(kF32); }

// From the first to the last.
Expr sum_of(const Exprs& terms) {
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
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

  Expr everywhere(Expr row, Expr like) const {
    Shape shape = like.shape();
    shape[request_.along] = request_.to;
    return spread(row, shape, {request_.along});
  }

  Expr take(Expr x, Expr positions) const {
    return gather(x, request_.along, everywhere(positions.to(kI32), x));
  }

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

  // Two taps, which share the last element evenly. Coarse ones are f64, so their sums are exact.
  std::vector<Tap> linear_taps(bool is_coarse) const {
    Expr at = coordinates();
    const Expr last = number(at, request_.from - 1);
    at = maximum(minimum(at, last), 0);
    if (is_coarse) at = (floor(at / kByteCoordinateStep) * kByteCoordinateStep).to(kF64);
    const Expr low = floor(at), is_last = low == last.to(at.element());
    return {{low, select(is_last, 0.5, low + 1 - at)}, {low + 1, select(is_last, 0.5, at - low)}};
  }

  std::vector<Tap> cubic_taps() const {
    const Expr at = coordinates();
    std::vector<Tap> taps;
    Expr total = at.like(0);
    for (int tap = -1; tap <= 2; ++tap) {
      const Expr position = floor(at) + tap;
      taps.push_back({position, weight(position, position - at)});
      total = total + taps.back().weight;
    }
    for (Tap& tap : taps) tap.weight = share_of(total, tap.weight);
    return taps;
  }

  // Shrinking stretches the filter, so its taps, however many, lie along a further axis.
  Expr antialiased(Expr x) const {
    const int64_t radius = mode_of(node_) == "cubic" ? 2 : 1;
    const Dim reach = request_.scale
                          ? static_cast<int64_t>(std::ceil(radius / std::min(1.0, *request_.scale)))
                          : max(radius, ceil_div(radius * request_.from, max(request_.to, 1)));
    const Shape grid = {request_.to, 2 * reach};
    const Expr at = spread(coordinates(), grid, {0});
    const Expr position = floor(at) + iota(node_.builder, grid, axis(1) + 1 - reach, kF32);
    const Expr raw = weight(position, (position - at) * minimum(scale_like(at), 1));
    const Expr weights = share_of(unreduce(reduce(ScalarOp::Add, raw, {1}), grid, {1}), raw);

    Shape shape = join(x.shape(), {grid[1]});
    shape[request_.along] = request_.to;
    IndexMap source = identity_map(x.rank());
    source[request_.along] = 0;
    const Axes places = {request_.along, x.rank()};
    const Expr taken =
        as_real(gather(x, source, request_.along, spread(position.to(kI32), shape, places)));
    const Expr share = spread(weights.to(taken.element()), shape, places);
    // Some taps are to spare, and what they read is no part of the result.
    return reduce(ScalarOp::Add, select(share == 0, 0, taken * share), {x.rank()});
  }

  Expr blended(Expr x) const {
    if (node_.flag("antialias")) return antialiased(x);
    Exprs terms;
    for (const Tap& tap : mode_of(node_) == "cubic" ? cubic_taps() : linear_taps(false)) {
      const Expr taken = as_real(take(x, tap.position));
      terms.push_back(taken * everywhere(tap.weight.to(taken.element()), x));
    }
    return sum_of(terms);
  }

  Expr extrapolated(Expr y) const {
    if (transform_ != "tf_crop_and_resize") return y;
    return select(everywhere(is_outside(coordinates(), request_.from), y),
                  node_.real("extrapolation_value", 0), y);
  }

 private:
  static Expr share_of(Expr total, Expr weight) { return weight / select(total == 0, 1, total); }

  Expr weight(Expr position, Expr distance) const {
    const Expr full = mode_of(node_) == "cubic"
                          ? cubic_weight(distance, node_.real("cubic_coeff_a", -0.75))
                          : linear_weight(distance);
    return node_.flag("exclude_outside") ? select(is_outside(position, request_.from), 0, full)
                                         : full;
  }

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
                        ? filled(node.builder, {}, static_cast<double>(size.offset()), kF32)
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
    const AxisSampler sampler(node, request);
    const std::vector<Tap> taps = sampler.linear_taps(is_coarse);
    for (const Corner& corner : std::exchange(corners, {})) {
      for (const auto& [position, weight] : taps)
        corners.push_back(
            {sampler.take(corner.elements, position), join(corner.weights, {weight})});
    }
  }
  Exprs terms;
  for (const auto& [elements, weights] : corners) {
    Expr share = weights[0].like(1);
    for (size_t i = weights.size(); i-- > 0;)
      share = share * spread(weights[i], elements.shape(), {requests[i].along});
    terms.push_back(share * elements.to(share.element()));
  }
  return sum_of(terms).to(x.element());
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
    for (const Request& request : requests) {
      const AxisSampler sampler(node, request);
      y = sampler.take(y, sampler.nearest());
    }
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
