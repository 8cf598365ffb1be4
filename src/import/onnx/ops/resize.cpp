// Resize and Upsample.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "import/common/control_flow.h"
#include "import/common/resampling.h"
#include "import/onnx/ops/resize_requests.h"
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

// Where each element of a resized axis comes from. Its tensors run along that axis alone.
class AxisSampler {
 public:
  AxisSampler(const Node& node, const ResizeRequest& request)
      : node_(node), request_(request), transform_(transform_of(node)) {}

  // From sizes, a coordinate is one quotient of integers, which in f64 is whole or halfway exactly
  // when it should be.
  Expr nearest() const {
    const bool is_exact = !request_.scale && transform_ != "tf_crop_and_resize";
    const Expr at = is_exact ? exact_coordinates() : coordinates();
    const std::string_view rounding = node_.choice(
        "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", ""});
    if (node_.version < 11 || rounding.empty())
      return select(scale_like(at) < 1, ceil(at), floor(at));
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
    const Dim reach =
        scale && scale->known
            ? static_cast<int64_t>(std::ceil(radius / std::clamp(*scale->known, 0x1p-30, 1.0)))
            : max(radius, ceil_div(radius * from, max(to, 1))) + (scale ? 1 : 0);
    const Expr at = coordinates();
    const Taps taps = antialiased_taps(at, from, filter, scale_like(at), reach);
    if (along == 0 || along < x.rank() - 1) return blend(x, along, taps);
    // With so many taps, it pays to turn the tensor so that each reads a whole row.
    const Expr turned = stored(move_axis(stored(x), along, 0));
    return move_axis(stored(blend(turned, 0, taps)), 0, along);
  }

  Expr extrapolated(Expr y) const {
    if (!request_.begin) return y;
    return select(broadcast(is_outside(coordinates(), request_.from), y.shape(), {request_.along}),
                  node_.real("extrapolation_value", 0), y);
  }

 private:
  Expr scale_like(Expr x) const {
    return request_.scale ? request_.scale->value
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
    if (!request_.begin) return i;
    const Expr begin = request_.begin->value, end = request_.end->value;
    return select(to > 1, begin * (from - 1) + i * (end - begin) * (from - 1) / (to - 1),
                  (begin + end) / 2 * (from - 1));
  }

  const Node& node_;
  ResizeRequest request_;
  std::string_view transform_;
};

// One axis at a time. Integers are rounded after each, as in Pillow.
Expr filtered(const Node& node, Expr x, ResizeRequests requests) {
  // Where the order does not show, whole rows are shrunk first.
  if (!x.element().is_float() || !node.flag("antialias")) std::ranges::reverse(requests);
  for (const ResizeRequest& request : requests) {
    const Expr real = AxisSampler(node, request).blended(x);
    x = x.element().is_float() ? real : floor(real + 0.5).to(x.element());
  }
  return x;
}

// ONNX Runtime truncates a linear blend of integers. That shows each rounding error before it, so
// this makes the same ones: it sums over the corners, whose weights are products.
Expr truncated_blend(const Node& node, Expr x, const ResizeRequests& requests, bool is_coarse) {
  struct Corner {
    Expr elements;
    Exprs weights;
  };
  std::vector<Corner> corners = {{x}};
  for (const ResizeRequest& request : requests) {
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
Expr linear_of_integers(const Node& node, Expr x, const ResizeRequests& requests) {
  const auto find = [&](int along) {
    return std::ranges::find(requests, along, &ResizeRequest::along);
  };
  const int rank = x.rank();
  const bool has_channels_last =
      rank == 4 && find(1) != requests.end() && find(3) == requests.end();
  const Axes image =
      has_channels_last ? Axes{1, 2} : axis_range(std::max(0, rank - 2 - rank % 2), rank);
  ResizeRequests together;
  for (const int along : axis_range(0, rank)) {
    const bool changes = find(along) != requests.end();
    const ResizeRequest request =
        changes ? *find(along) : ResizeRequest{along, x.size(along), x.size(along)};
    if (std::ranges::count(image, along) > 0) {
      together.push_back(request);
    } else if (changes) {
      x = truncated_blend(node, x, {request}, false);
    }
  }
  return truncated_blend(node, x, together, has_channels_last && x.element().bits == 8);
}

Expr resampled(const Node& node, Expr x, const ResizeRequests& requests) {
  if (requests.empty()) return x;
  Expr y = x;
  if (mode_of(node) == "nearest") {
    // The last axis is picked element by element, so it goes when the others are at their least.
    ResizeRequests ordered = requests;
    if (!node.facts().proves_at_most(requests[0].to, requests[0].from))
      std::ranges::reverse(ordered);
    for (const ResizeRequest& request : ordered)
      y = take(y, request.along, AxisSampler(node, request).nearest().to(kI32));
  } else if (x.element().is_integer() && mode_of(node) == "linear" && !node.flag("antialias")) {
    y = linear_of_integers(node, y, requests);
  } else {
    y = filtered(node, y, requests);
  }
  for (const ResizeRequest& request : requests) y = AxisSampler(node, request).extrapolated(y);
  return y.to(x.element());
}

// Scales that are data most often leave the batch and the channels alone. There is a branch that
// skips those for each of the `layouts`, which say where they are.
Expr resampled(const Node& node, Expr x, const ResizeRequests& requests,
               std::span<const Axes> layouts) {
  if (layouts.empty()) return resampled(node, x, requests);
  std::optional<Expr> fits;
  ResizeRequests others;
  Shape shape = x.shape();
  for (const ResizeRequest& request : requests) {
    const bool is_outer = std::ranges::count(layouts[0], request.along) > 0;
    if (const std::optional<Expr> is_idle = is_outer ? request.turns_out_idle() : std::nullopt) {
      fits = fits ? *fits & *is_idle : *is_idle;
      shape[request.along] = request.to;
    } else {
      others.push_back(request);
    }
  }
  if (std::ssize(requests) - std::ssize(others) < std::ssize(layouts[0]))
    return resampled(node, x, requests, layouts.subspan(1));
  return branch(*fits, [&](bool holds) -> Exprs {
    return {holds ? resampled(node, pad(x, 0, shape), others)
                  : resampled(node, x, requests, layouts.subspan(1))};
  })[0];
}

Exprs resize(Node& node) {
  const Expr x = node.input(0);
  const ResizeRequests requests = resize_requests(node, transform_of(node) == "tf_crop_and_resize");
  if (requests.empty()) return {x};
  const std::vector<Axes> layouts = {{0, 1}, {0, x.rank() - 1}};
  return {
      resampled(node, node.wide_input(0), requests, std::span(layouts).first(x.rank() > 2 ? 2 : 0))
          .to(x.element())};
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
