#include "import/common/views.h"

namespace tenon::importing {

Expr view(Expr x, const Shape& shape, const IndexMap& source) {
  return x.with(x.builder().view(x.value(), shape, source));
}

Expr reshape(Expr x, const Shape& shape) { return x.with(x.builder().reshape(x.value(), shape)); }
Expr ravel(Expr x) { return reshape(x, {element_count(x.shape())}); }

Expr transpose(Expr x, const Axes& permutation) {
  return x.with(x.builder().transpose(x.value(), permutation));
}

Expr swap_axes(Expr x, int a, int b) {
  Axes order = axis_range(0, x.rank());
  std::swap(order[a], order[b]);
  return transpose(x, order);
}

Expr move_axis(Expr x, int from, int to) {
  Axes order = other_axes(x.rank(), {from});
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Expr flip(Expr x, const Axes& axes) {
  IndexMap source = identity_map(x.rank());
  for (const int a : axes) source[a] = x.size(a) - 1 - source[a];
  return view(x, x.shape(), source);
}

Expr broadcast(Expr x, const Shape& shape, const Axes& axes) {
  return x.with(x.builder().broadcast(x.value(), shape, axes));
}

Expr broadcast_to(Expr x, const Shape& shape) {
  return broadcast(x, shape, axis_range(std::ssize(shape) - x.rank(), std::ssize(shape)));
}

Expr repeat_each(Expr x, int along, const Dim& times, const Dim& count) {
  return view(x, replaced(x.shape(), along, count),
              replaced(identity_map(x.rank()), along, floor_div(axis(along), times)));
}

Expr slice(Expr x, int along, const Dim& start, const Dim& count, const Dim& step) {
  return view(x, replaced(x.shape(), along, count),
              replaced(identity_map(x.rank()), along, start + step * axis(along)));
}

Expr crop(Expr x, const Shape& shape) { return view(x, shape, identity_map(x.rank())); }

Expr index_along(Expr x, int along, const Dim& position) {
  return view(x, erased(x.shape(), along), inserted(identity_map(x.rank() - 1), along, position));
}

Expr insert_axis(Expr x, int along) {
  return broadcast(x, inserted(x.shape(), along, 1), other_axes(x.rank() + 1, {along}));
}

Expr concatenate(const Exprs& pieces, int along) {
  return pieces[0].with(pieces[0].builder().concatenate(values_of(pieces), along));
}

Expr stack(Exprs layers, int along) {
  for (Expr& x : layers) x = insert_axis(x, along);
  return concatenate(layers, along);
}

Expr pad(Expr x, Expr fill, const Shape& shape, Index low, Index step) {
  low.resize(x.rank(), 0);
  step.resize(x.rank(), 1);
  if (shape == x.shape() && low == Index(x.rank(), 0) && step == Index(x.rank(), 1)) return x;
  return x.with(x.builder().append_one(graph::Pad{std::move(low), std::move(step)},
                                       values_of({x, x.like(fill)}), {x.element(), shape}));
}

Expr stored(Expr x) {
  return x.with(x.builder().append_one(graph::Copy{}, {x.value()}, {x.element(), x.shape()}));
}

Dim reflected(const Dim& position, const Dim& size) {
  return min(max(position, -position), 2 * size - 2 - position);
}

std::vector<Dim> replaced(std::vector<Dim> dims, int at, const Dim& entry) {
  dims[at] = entry;
  return dims;
}

std::vector<Dim> inserted(std::vector<Dim> dims, int at, const Dim& entry) {
  dims.insert(dims.begin() + at, entry);
  return dims;
}

std::vector<Dim> erased(std::vector<Dim> dims, int at) {
  dims.erase(dims.begin() + at);
  return dims;
}

}  // namespace tenon::importing
