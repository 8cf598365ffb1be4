#include "optimize/convolution/kernel_gradients.h"

#include <algorithm>

#include "graph/indexing.h"
#include "optimize/convolution/patches.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// An ordinary convolution of a tiny image may have somewhat more taps than places.
constexpr double kTapsForEachPlace = 4;
// So many pixels of both images stay in cache while each row of taps passes over them.
constexpr int64_t kPixelsInABand = 256;

bool has(const Axes& axes, std::optional<int> a) { return a && std::ranges::count(axes, *a) > 0; }

Axes in_order_of_memory(Axes axes, const std::vector<double>& strides) {
  std::ranges::stable_sort(axes, std::greater(), [&](int a) { return std::abs(strides[a]); });
  return axes;
}

Axes without(Axes axes, const Axes& dropped) {
  std::erase_if(axes, [&](int a) { return has(dropped, a); });
  return axes;
}

// The most rows that divide the image's, and make no more than a band.
Dim rows_in_a_band(const Dim& rows, const Dim& width) {
  if (!rows.is_constant() || !width.is_constant()) return 1;
  int64_t count = std::clamp<int64_t>(kPixelsInABand / std::max<int64_t>(1, width.offset()), 1,
                                      std::max<int64_t>(1, rows.offset()));
  while (rows.offset() % count != 0) --count;
  return count;
}

}  // namespace

bool is_kernel_gradient(const Rewriter& r, const Op& dot) {
  const Patches patches(r, dot);
  const double places = estimate_count(pick(patches.shape, patches.places));
  const double taps = estimate_count(pick(patches.shape, patches.taps));
  const std::optional<int> dense = dense_axis(r, dot.operands[0]);
  const std::optional<int> dense_in_kernel = dense_axis(r, dot.operands[1]);
  if (has(patches.axes.lhs_batch, dense))
    return taps > places && has(patches.axes.rhs_batch, dense_in_kernel);
  if (has(without(patches.axes.lhs_contracting, patches.taps), dense)) return false;
  const bool has_channels_last = has(without(patches.free_axes(), patches.places), dense) &&
                                 dense_in_kernel &&
                                 !has(patches.axes.rhs_contracting, dense_in_kernel);
  return (has_channels_last && !patches.slides.empty()) || taps > kTapsForEachPlace * places;
}

// Whole panels of channels are copied quickly, so they go on the right. A few go on the left, which
// is read in place, an element at a time.
Value arrange_kernel_gradient(Rewriter& r, const Op& dot) {
  const Patches patches(r, dot);
  const std::vector<double> strides = strides_of(r, dot.operands[0]);
  const Axes &groups = patches.axes.lhs_batch,
             own = in_order_of_memory(patches.free_axes(), strides);
  const Axes depth = in_order_of_memory(patches.axes.lhs_contracting, strides);
  Axes paired;
  for (const int a : depth) paired.push_back(patches.partner_of(a));
  const Axes outputs =
      other_axes(r.type(dot.operands[1]).rank(), join(patches.axes.rhs_batch, paired));

  const Value windows = r.transpose(dot.operands[0], join(join(groups, depth), own));
  const Value incoming =
      r.transpose(dot.operands[1], join(join(patches.axes.rhs_batch, paired), outputs));
  const Axes batch = axis_range(0, std::ssize(groups));
  const Axes summed = axis_range(std::ssize(groups), std::ssize(join(groups, depth)));
  const Dot axes = {batch, batch, summed, summed};

  const std::optional<int> dense = dense_axis(r, dot.operands[0]);
  const bool has_panels = has(own, dense) && mod(patches.shape[*dense], kPanelWidth) == 0;
  const auto rank = std::ssize(patches.shape);
  const Axes first = axis_range(-std::ssize(groups), 0);
  const Axes last = axis_range(rank, rank + std::ssize(outputs));
  const ElementType element = r.element(dot.results[0]);
  return has_panels
             ? sorted_by(r, r.dot(incoming, windows, axes, element), join(join(first, last), own))
             : sorted_by(r, r.dot(windows, incoming, axes, element), join(join(first, own), last));
}

// Each band of each image gives a total for each tap and channel, and those are then added up.
Value arrange_depthwise_gradient(Rewriter& r, const Op& dot) {
  const Patches patches(r, dot);
  const Axes images = without(patches.axes.lhs_contracting, patches.taps);
  const int row = patches.taps[0];
  const Dim band = patches.taps.size() == 1
                       ? patches.shape[row]
                       : rows_in_a_band(patches.shape[row], patches.shape[patches.taps.back()]);
  const Axes kept = join(patches.free_axes(), patches.axes.lhs_batch);
  const Axes order = join(join(images, kept), patches.taps);
  const Dim bands = band == patches.shape[row] ? 1 : floor_div(patches.shape[row], band);

  // The axis of the bands follows those of the images.
  const auto band_axis = static_cast<int>(images.size());
  Shape shape = pick(patches.shape, order);
  shape[std::ssize(images) + std::ssize(kept)] = band;
  shape.insert(shape.begin() + band_axis, bands);
  Index point(order.size());
  place(point, order, pick(identity_map(shape.size()), other_axes(shape.size(), {band_axis})));
  point[row] = point[row] + band * axis(band_axis);
  Index in_incoming(r.type(dot.operands[1]).rank());
  place(in_incoming, join(patches.axes.rhs_batch, patches.axes.rhs_contracting),
        pick(point, join(patches.axes.lhs_batch, patches.axes.lhs_contracting)));

  const Type made = r.type(dot.results[0]);
  const ElementType accumulator = accumulator_type(made.element);
  const Axes outer = axis_range(0, band_axis + 1 + std::ssize(kept));
  const Axes within = axis_range(std::ssize(outer), std::ssize(shape));
  const Values factors = {r.view(dot.operands[0], shape, point),
                          r.view(dot.operands[1], shape, in_incoming)};
  const Value partial = r.dot(factors[0], factors[1], {outer, outer, within, within}, accumulator);
  const Value total =
      r.reduce(ScalarOp::Add, partial, r.splat({accumulator}), axis_range(0, band_axis + 1));
  const Value sums = r.convert(total, made.element);
  const Axes taps = axis_range(1, std::ssize(kept));
  return r.view(sums, made.shape, pick(identity_map(made.rank()), join(taps, {0})));
}

}  // namespace tenon::optimize
