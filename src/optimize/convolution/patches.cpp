#include "optimize/convolution/patches.h"

#include <algorithm>

#include "graph/indexing.h"

namespace tenon::optimize {

using namespace graph;

std::vector<double> strides_of(const Rewriter& r, Value value) {
  const Op* view = r.definition_as<View>(value);
  const Shape shape = r.shape(value);
  const Dim position = view ? linearize(view->as<View>()->source, r.shape(view->operands[0]))
                            : linearize(identity_map(shape.size()), shape);
  std::vector<double> strides(shape.size());
  for (const int a : long_axes(shape)) strides[a] = estimate(position.stride(axis(a)).value_or(0));
  return strides;
}

std::optional<int> dense_axis(const Rewriter& r, Value value) {
  const std::vector<double> strides = strides_of(r, value);
  if (std::ranges::count(strides, 1.0) != 1) return std::nullopt;
  return static_cast<int>(std::ranges::find(strides, 1.0) - strides.begin());
}

Dot by_falling_stride(const Dot& dot, const Axes& summed, const std::vector<double>& strides) {
  Axes order = axis_range(0, std::ssize(summed));
  std::ranges::stable_sort(order, std::greater(),
                           [&](int k) { return std::abs(strides[summed[k]]); });
  Dot sorted = {dot.lhs_batch, dot.rhs_batch};
  for (const int k : order) {
    sorted.lhs_contracting.push_back(dot.lhs_contracting[k]);
    sorted.rhs_contracting.push_back(dot.rhs_contracting[k]);
  }
  return sorted;
}

Patches::Patches(const Rewriter& r, const Op& dot)
    : image(r.definition(dot.operands[0])->operands[0]),
      shape(r.shape(dot.operands[0])),
      axes(*dot.as<Dot>()) {
  source = apply_map(r.definition(dot.operands[0])->as<View>()->source, own_index(shape));
  for (int along = 0; along < source.size(); ++along) {
    const auto moving = [&](Axes candidates) {
      std::erase_if(candidates, [&](int a) { return !source[along].depends_on(axis(a)); });
      return candidates;
    };
    const Axes place = moving(free_axes()), tap = moving(axes.lhs_contracting);
    if (place.size() != 1 || tap.size() != 1) continue;
    const std::optional<Dim> stride = source[along].stride(axis(place[0]));
    const std::optional<Dim> dilation = source[along].stride(axis(tap[0]));
    const IndexMap others = pick(source, other_axes(source.size(), {along}));
    if (!stride || !dilation || depends_on_any(others, {place[0], tap[0]})) continue;
    slides.push_back({place[0], tap[0], along, *stride, *dilation});
    places.push_back(place[0]);
    taps.push_back(tap[0]);
  }
}

Axes Patches::free_axes() const {
  return other_axes(shape.size(), join(axes.lhs_batch, axes.lhs_contracting));
}

int Patches::partner_of(int contracted) const {
  const Axes& summed = axes.lhs_contracting;
  return axes.rhs_contracting[std::ranges::find(summed, contracted) - summed.begin()];
}

Value stored_as(Builder& builder, Value x, const Axes& order) {
  const Value ordered = builder.transpose(x, order);
  return builder.append_one(Copy{}, {ordered}, {builder.element(x), builder.shape(ordered)});
}

Value in_panels(Builder& builder, Value x, const Axes& outer, const Axes& depth) {
  const Shape shape = builder.shape(x);
  const int column = outer.back(), rank = static_cast<int>(shape.size());
  // Columns that fill no whole number of panels are one wide panel.
  const bool fits = mod(shape[column], kPanelWidth) == 0;
  Shape split = join(shape, {fits ? kPanelWidth : shape[column]});
  split[column] = fits ? floor_div(shape[column], kPanelWidth) : 1;
  IndexMap joined = identity_map(rank), place = join(joined, {axis(column)});
  joined[column] = axis(column) * split.back() + axis(rank);
  place[column] = fits ? floor_div(axis(column), kPanelWidth) : 0;
  place[rank] = axis(column) - place[column] * kPanelWidth;
  const Axes order = join(join(outer, depth), {rank});
  return builder.view(stored_as(builder, builder.view(x, split, joined), order), shape,
                      pick(place, order));
}

Value sorted_by(Builder& builder, Value x, const Axes& labels) {
  Axes order = axis_range(0, std::ssize(labels));
  std::ranges::sort(order, {}, [&](int a) { return labels[a]; });
  return builder.transpose(x, order);
}

}  // namespace tenon::optimize
