// Upsampling, its gradients, and grid sampling. Coordinates are rounded at the steps where eager's
// are, since one that falls just short of an element takes the one before.
#include "import/common/resampling.h"

#include <array>
#include <cmath>

#include "import/aten/ops/spatial.h"
#include "import/aten/ops/table.h"
#include "import/common/indexing.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

constexpr double kAntialiasedSharpness = -0.5;

// How one axis goes from one size to another.
class Upsampling {
 public:
  Upsampling(const Node& node, int along, int rank, const Dim& from, const Dim& to)
      : node_(node), along_(along), from_(from), to_(to), factor_(given_factor(rank - along)) {
    node.require_at_most(1, min(from, to), "resizes to or from an axis of size {1}");
  }

  Expr forward(Expr x) const {
    if (const std::optional<Dim> times = repeats()) return repeat_each(x, along_, *times, to_);
    if (is("nearest")) return take(x, along_, nearest().to(kI32));
    node_.require(x.element().is_float(), "blends elements of type {}", to_string(x.element()));
    return blend(widen(x), along_, taps());
  }

  Expr backward(Expr incoming) const {
    const std::optional<Dim> times = repeats();
    if (!times) return spread(incoming, along_, taps(), from_);
    WindowAxis run = {along_, *times, *times};
    run.set_output_size(from_);
    return reduce(ScalarOp::Add, slide(incoming, 0, {run}), {incoming.rank()});
  }

 private:
  bool is(std::string_view word) const { return node_.syntax.op.find(word) != std::string::npos; }
  bool aligns() const { return node_.flag("align_corners"); }
  ElementType real_type() const { return node_.element() == kF64 ? kF64 : kF32; }

  std::optional<double> given_factor(size_t from_last) const {
    if (node_.has("scale_factors")) {
      const std::vector<syntax::Argument>& all = node_.argument("scale_factors").items;
      node_.require(all.size() >= from_last, "has only {} scale factors", all.size());
      const syntax::Argument& factor = all[all.size() - from_last];
      node_.require(factor.kind == syntax::Argument::Real, "needs constants as its scale factors");
      return factor.real > 0 ? std::optional(factor.real) : std::nullopt;
    }
    constexpr std::array kNames = {"scales_w", "scales_h", "scales_d"};
    const double factor = node_.real(node_.has("scales") ? "scales" : kNames.at(from_last - 1), 0);
    return factor > 0 ? std::optional(factor) : std::nullopt;
  }

  // How often each element is just repeated, if it is. Only these ratios are exact in a float.
  std::optional<Dim> repeats() const {
    for (const int times : {1, 2, 4, 8, 16, 32}) {
      const bool is_exact = factor_.value_or(times) == times;
      if (to_ == from_ * times && is_exact && (is("nearest") || times == 1)) return times;
    }
    return from_ == to_ && is("linear") ? std::optional<Dim>(1) : std::nullopt;
  }

  // The distance between samples, in elements.
  Expr pitch(Expr like) const {
    const Expr from = number(like, from_), to = number(like, to_);
    if (aligns()) return select(to > 1, (from - 1) / (to - 1), 0);
    return factor_ ? like.like(1 / *factor_) : from / to;
  }

  Expr nearest() const {
    const Expr i = iota(node_.builder, {to_}, axis(0), kF32);
    return floor((is("exact") ? i + 0.5 : i) * pitch(i));
  }

  Taps taps() const {
    if (is("nearest")) return {{nearest(), full(node_.builder, {to_}, 1, kF32)}};
    const Expr i = iota(node_.builder, {to_}, axis(0), real_type());
    const Expr centered = (i + 0.5) * pitch(i) - 0.5;
    if (is("_aa")) {
      const Filter filter = {is("cubic"), kAntialiasedSharpness, true};
      const Dim stretch = factor_ && !aligns()
                              ? static_cast<int64_t>(std::ceil(std::min(1 / *factor_, 0x1p31)))
                          : aligns() ? ceil_div(from_ - 1, max(to_ - 1, 1))
                                     : ceil_div(from_, to_);
      return antialiased_taps(centered, from_, filter, 1 / pitch(i),
                              min(max(stretch, 1) * filter.radius(), from_ + 1));
    }
    const Expr at = aligns() ? i * pitch(i) : centered;
    if (is("cubic")) return filter_taps(at, from_, {.is_cubic = true});
    return linear_taps(minimum(maximum(at, 0), number(at, from_ - 1)), from_);
  }

  const Node& node_;
  int along_;
  Dim from_, to_;
  std::optional<double> factor_;
};

Exprs upsample_op(Node& node) {
  const bool is_backward = node.has("grad_output");
  Expr x = is_backward ? widen(node.tensor("grad_output"))
                       : node.tensor(node.has("self") ? "self" : "input");
  const Shape made = node.shape();
  node.require(made.size() == x.rank(), "resizes {} to {}", type_name(x), to_string(made));
  // The last axis goes while the tensor is small, since its elements are gathered one by one.
  Axes axes = spatial_axes(node, x);
  if (!is_backward) std::ranges::reverse(axes);
  for (const int a : axes) {
    x = is_backward ? Upsampling(node, a, x.rank(), made[a], x.size(a)).backward(x)
                    : Upsampling(node, a, x.rank(), x.size(a), made[a]).forward(x);
  }
  return {x};
}

// The numbers of PyTorch's two enumerations.
enum class GridMode : uint8_t { Linear, Nearest, Cubic };
enum class GridPadding : uint8_t { Zeros, Border, Reflection };

template <typename Choice>
Choice grid_choice(const Node& node, Node::Name name) {
  const int64_t choice = node.integer(name);
  node.require(choice >= 0 && choice < 3, "has {} as its {}", choice, name);
  return static_cast<Choice>(choice);
}

// Padding moves the point, except that of a cubic, whose taps it moves.
Taps taps_of_grid(const Node& node, Expr unit, const Dim& size) {
  const auto mode = grid_choice<GridMode>(node, "interpolation_mode");
  const auto padding = grid_choice<GridPadding>(node, "padding_mode");
  const bool aligns = node.flag("align_corners");
  const auto padded = [&](Expr at) {
    if (padding == GridPadding::Zeros) return at;
    if (padding == GridPadding::Reflection) at = reflected(at, size, aligns);
    return minimum(select(at > 0, at, 0), number(at, size - 1));
  };
  const Expr at = grid_coordinates(unit, size, aligns);
  if (mode == GridMode::Nearest)
    return {{round_even(padded(at)), full(node.builder, at.shape(), 1, at.element())}};
  if (mode == GridMode::Linear) return point_taps(padded(at), {});
  Taps taps = point_taps(at, {.is_cubic = true});
  for (Tap& tap : taps) tap.position = padded(tap.position);
  return taps;
}

Exprs grid_sampler_op(Node& node) {
  const Expr x = widen(node.tensor("input"));
  node.require(x.element().is_float() && (x.rank() == 4 || x.rank() == 5), "cannot sample {}",
               type_name(x));
  const int last = x.rank() - 1;
  const Expr points = node.tensor("grid", x.rank()).to(x.element());
  const Expr grid =
      node.conform(points, replaced(replaced(points.shape(), 0, x.size(0)), last, last - 1));
  std::vector<Taps> taps;
  for (int a = 2; a <= last; ++a) {
    node.require_at_most(1, x.size(a), "samples an axis of size {1}");
    taps.push_back(taps_of_grid(node, index_along(grid, last, last - a), x.size(a)));
  }
  return {
      sample_points(x, taps, grid_choice<GridPadding>(node, "padding_mode") == GridPadding::Zeros)};
}

constexpr auto kResamplingOps = std::to_array<OpDefinition>({
    {"upsample_nearest1d upsample_nearest1d.vec upsample_nearest1d_backward "
     "upsample_nearest2d upsample_nearest2d.vec upsample_nearest2d_backward "
     "upsample_nearest3d upsample_nearest3d.vec upsample_nearest3d_backward "
     "_upsample_nearest_exact1d _upsample_nearest_exact1d.vec _upsample_nearest_exact1d_backward "
     "_upsample_nearest_exact2d _upsample_nearest_exact2d.vec _upsample_nearest_exact2d_backward "
     "_upsample_nearest_exact3d _upsample_nearest_exact3d.vec _upsample_nearest_exact3d_backward "
     "upsample_linear1d upsample_linear1d.vec upsample_linear1d_backward "
     "upsample_bilinear2d upsample_bilinear2d.vec upsample_bilinear2d_backward "
     "upsample_trilinear3d upsample_trilinear3d.vec upsample_trilinear3d_backward "
     "upsample_bicubic2d upsample_bicubic2d.vec upsample_bicubic2d_backward "
     "_upsample_bilinear2d_aa _upsample_bilinear2d_aa.vec _upsample_bilinear2d_aa_backward "
     "_upsample_bicubic2d_aa _upsample_bicubic2d_aa.vec _upsample_bicubic2d_aa_backward",
     upsample_op},
    {"grid_sampler grid_sampler_2d grid_sampler_3d", grid_sampler_op},
});

}  // namespace

OpFamily resampling_ops() { return kResamplingOps; }

}  // namespace tenon::aten
