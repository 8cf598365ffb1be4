#include "optimize/convolution/channel_groups.h"

#include <algorithm>

#include "graph/indexing.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// A tensor that is so many times smaller than the image costs little to store.
constexpr double kFewestPixels = 16;

Axes axes_ignored_by(const Index& index, const Shape& shape) {
  Axes axes = long_axes(shape);
  std::erase_if(axes, [&](int a) { return depends_on_any(index, {a}); });
  return axes;
}

// An operand in the image's shape, if it can be read there in whole vectors.
std::optional<Value> in_shape_of_image(Rewriter& r, Value operand, const GroupedImage& grouped,
                                       Facts& facts) {
  const Op* view = r.definition_as<View>(operand);
  if (!view) return std::nullopt;
  const Value x = view->operands[0];
  const Shape shape = r.shape(grouped.image);
  const IndexMap source =
      normalize(apply_map(view->as<View>()->source, grouped.back), shape, facts);
  if (linearize(source, r.shape(x)).is_polynomial()) return r.view(x, shape, source);
  const Axes pixels = axes_ignored_by(source, shape);
  Shape small = shape;
  place(small, pixels, Shape(pixels.size(), 1));
  const auto per_image = [](const Shape& sizes) {
    return estimate_count({sizes.begin() + 1, sizes.end()});
  };
  if (per_image(small) * kFewestPixels > per_image(shape)) return std::nullopt;
  const Value stored = r.append_one(Copy{}, {r.view(x, small, source)}, {r.element(x), small});
  return r.view(stored, shape, own_index(small));
}

// The operation of a Reduce, if taking its initial value twice changes nothing.
std::optional<ScalarOp> repeatable_operation(const Rewriter& r, const Op& reduce) {
  const std::optional<ScalarOp> kind = sole_operation(reduce.regions[0]);
  const std::optional<Scalar> initial = r.splat_constant(reduce.operands[1]);
  const bool adds = kind == ScalarOp::Add && initial && initial->to_double() == 0;
  return adds || kind == ScalarOp::Maximum || kind == ScalarOp::Minimum ? kind : std::nullopt;
}

}  // namespace

std::optional<GroupedImage> GroupedImage::find(const Rewriter& r, Value view, Facts& facts) {
  const Op& op = *r.definition(view);
  const IndexMap& source = op.as<View>()->source;
  const Shape shape = r.shape(view), stored = r.shape(op.operands[0]);
  if (long_axes(stored).empty()) return std::nullopt;
  const int channels = long_axes(stored).back();
  if (source[channels].symbol()) return std::nullopt;
  const std::optional<IndexMap> back = invert(source, shape, stored, facts);
  if (!back) return std::nullopt;
  return GroupedImage{op.operands[0], channels, source, *back};
}

std::optional<Value> compute_ungrouped(Rewriter& r, const Op& op, const GroupedImage& grouped,
                                       Facts& facts) {
  Values operands;
  for (const Value operand : op.operands) {
    const std::optional<Value> moved = in_shape_of_image(r, operand, grouped, facts);
    if (!moved) return std::nullopt;
    operands.push_back(*moved);
  }
  const Type made = r.type(op.results[0]);
  const Value result = r.append_one(op.kind, operands, {made.element, r.shape(grouped.image)});
  return r.view(result, made.shape, grouped.source);
}

std::optional<Value> reduce_ungrouped(Rewriter& r, const Op& op, const GroupedImage& grouped,
                                      Facts& facts) {
  const std::optional<ScalarOp> kind = repeatable_operation(r, op);
  const Shape image = r.shape(grouped.image), made = r.shape(op.results[0]);
  const Index kept = pick(grouped.back, other_axes(grouped.back.size(), op.as<Reduce>()->axes));
  Axes pixels = axes_ignored_by(kept, image);
  std::erase(pixels, grouped.channels);
  int64_t groups = 1;
  for (size_t a = 0; a < kept.size(); ++a)
    groups *= kept[a].depends_on(axis(grouped.channels)) ? made[a].constant().value_or(0) : 1;
  const int64_t channels = image[grouped.channels].constant().value_or(0);
  if (!kind || estimate_count(pick(image, pixels)) < kFewestPixels || groups == 0 ||
      channels == 0 || channels % groups != 0)
    return std::nullopt;

  // The totals of the channels keep the image's axes, and get a last one along each group.
  const auto within = static_cast<int>(image.size());
  Shape totals = image;
  totals[grouped.channels] = groups;
  place(totals, pixels, Shape(pixels.size(), 1));
  const Shape split = join(totals, {channels / groups});
  IndexMap joined = identity_map(within);
  joined[grouped.channels] = axis(grouped.channels) * split.back() + axis(within);
  const IndexMap place_of_total = normalize(apply_map(kept, joined), split, facts);
  const std::optional<IndexMap> source = depends_on_any(place_of_total, {within})
                                             ? std::nullopt
                                             : invert(place_of_total, totals, made, facts);
  if (!source) return std::nullopt;
  const Value each = r.reduce(*kind, grouped.image, op.operands[1], pixels);
  const Value in_groups = r.view(each, split, pick(joined, other_axes(within, pixels)));
  return r.view(r.reduce(*kind, in_groups, op.operands[1], {within}), made, *source);
}

}  // namespace tenon::optimize
