#include "import/onnx/algebra.h"

#include <cmath>

namespace tenon::onnx {
namespace {

Shape without(Shape shape, int along) {
  shape.erase(shape.begin() + along);
  return shape;
}

IndexMap with_entry(IndexMap map, int along, const Dim& entry) {
  map.insert(map.begin() + along, entry);
  return map;
}

Expr less_its_largest(Expr x, const Axes& axes) {
  return x - unreduce(reduce(ScalarOp::Maximum, x, axes), x.shape(), axes);
}

}  // namespace

Values values_of(const Exprs& tensors) {
  Values values;
  for (const Expr& x : tensors) values.push_back(x.value());
  return values;
}

Exprs exprs_of(Builder& builder, const Values& values) {
  Exprs tensors;
  for (const Value value : values) tensors.emplace_back(builder, value);
  return tensors;
}

std::vector<graph::Type> types_of(const Exprs& tensors) {
  std::vector<graph::Type> types;
  for (const Expr& x : tensors) types.push_back({x.element(), x.shape()});
  return types;
}

Expr widen(Expr x) { return x.to(accumulator_type(x.element())); }

Expr iota(Builder& builder, const Shape& shape, const Dim& value, ElementType element) {
  if (element.is_integer()) return {builder, builder.iota(element, shape, value)};
  return iota(builder, shape, value, kI32).to(element);
}

Expr filled(Builder& builder, const Shape& shape, double value, ElementType element) {
  return {builder, builder.splat(Scalar::from_double(element, value), shape)};
}

Expr number(Expr like, const Dim& size) {
  if (size.is_constant()) return like.like(size.offset());
  return iota(like.builder(), {}, size).to(like.element());
}

Exprs coordinates(Expr positions, const Shape& shape) {
  Exprs all;
  for (size_t a = shape.size(); a-- > 0; positions = positions / number(positions, shape[a]))
    all.insert(all.begin(), positions % number(positions, shape[a]));
  return all;
}

Expr view(Expr x, const Shape& shape, const IndexMap& source) {
  return x.with(x.builder().view(x.value(), shape, source));
}

Expr reshape(Expr x, const Shape& shape) { return x.with(x.builder().reshape(x.value(), shape)); }

Expr transpose(Expr x, const Axes& permutation) {
  return x.with(x.builder().transpose(x.value(), permutation));
}

Expr spread(Expr x, const Shape& shape, const Axes& axes) {
  return x.with(x.builder().broadcast(x.value(), shape, axes));
}

Expr slice(Expr x, int along, const Dim& start, const Dim& count, const Dim& step) {
  Shape shape = x.shape();
  IndexMap source = identity_map(shape.size());
  shape[along] = count;
  source[along] = start + step * source[along];
  return view(x, shape, source);
}

Expr layer(Expr x, int along, const Dim& position) {
  return view(x, without(x.shape(), along),
              with_entry(identity_map(x.rank() - 1), along, position));
}

Expr insert_axis(Expr x, int along) {
  return spread(x, with_entry(x.shape(), along, 1), other_axes(x.rank() + 1, {along}));
}

Expr concatenate(const Exprs& pieces, int along) {
  return pieces[0].with(pieces[0].builder().concatenate(values_of(pieces), along));
}

Expr pad(Expr x, Expr fill, const Shape& shape, const Index& low, Index step) {
  step.resize(low.size(), 1);
  if (shape == x.shape() && low == Index(low.size(), 0) && step == Index(low.size(), 1)) return x;
  return x.with(x.builder().append_one(graph::Pad{low, std::move(step)},
                                       {x.value(), x.like(fill).value()}, {x.element(), shape}));
}

Expr unpack(Expr bytes, ElementType element, const Dim& count) {
  const int per_byte = 8 / element.bits;
  Shape shape = bytes.shape();
  IndexMap source = identity_map(shape.size());
  const Dim position = source.back();
  shape.back() = count;
  source.back() = floor_div(position, per_byte);
  const Expr shift = iota(bytes.builder(), shape, mod(position, per_byte) * element.bits, kI32);
  return (view(bytes, shape, source).to(kI32) >> shift)
      .to(unsigned_integer(element.bits))
      .bitcast(element);
}

Expr gather(Expr x, const IndexMap& source, int along, Expr positions) {
  return x.with(x.builder().append_one(graph::Gather{source, {{along, x.size(along) - 1}}},
                                       {x.value(), positions.value()},
                                       {x.element(), positions.shape()}));
}

Expr gather(Expr x, int along, Expr positions) {
  IndexMap source = identity_map(x.rank());
  source[along] = 0;
  return gather(x, source, along, positions);
}

Expr take(Expr x, int along, Expr position) {
  graph::Gather moved = {with_entry(identity_map(x.rank() - 1), along, 0),
                         {{along, x.size(along) - 1}}};
  return x.with(x.builder().append_one(std::move(moved), {x.value(), position.value()},
                                       {x.element(), without(x.shape(), along)}));
}

Expr put(Expr x, int along, Expr position, Expr replacement) {
  graph::Scatter moved = {with_entry(identity_map(x.rank() - 1), along, 0),
                          {{along, x.size(along) - 1}},
                          graph::Scatter::Clamp};
  return x.with(x.builder().append_one(std::move(moved), values_of({x, replacement, position}),
                                       {x.element(), x.shape()}));
}

Expr identity_of(ScalarOp op, Expr like) {
  const ElementType type = like.element();
  if (op == ScalarOp::Add || op == ScalarOp::Multiply)
    return like.like(op == ScalarOp::Add ? 0 : 1);
  return like.with(
      like.builder().splat(op == ScalarOp::Maximum ? Scalar::lowest(type) : Scalar::highest(type)));
}

graph::Block combiner(Builder& builder, ScalarOp op, ElementType element) {
  if (!info(op).accepts(element))
    fail({}, "cannot {} elements of type {}", info(op).name, to_string(element));
  return builder.region({{element}, {element}},
                        [&](const Values& pair) { return Values{builder.compute(op, pair)}; });
}

Expr reduce(ScalarOp op, Expr x, const Axes& axes) {
  if (axes.empty()) return x;
  Builder& builder = x.builder();
  return x.with(builder.reduce({x.value()}, {identity_of(op, x).value()}, axes,
                               combiner(builder, op, x.element()))[0]);
}

Expr mean(Expr x, const Axes& axes) {
  return reduce(ScalarOp::Add, x, axes) / number(x, element_count(pick(x.shape(), axes)));
}

Expr unreduce(Expr total, const Shape& whole, const Axes& axes) {
  return spread(total, whole, other_axes(whole.size(), axes));
}

Expr running_total(ScalarOp op, Expr x, int along, bool reverse) {
  Builder& builder = x.builder();
  return x.with(builder.append(graph::Scan{along, reverse}, values_of({x, identity_of(op, x)}),
                               types_of({x}), {combiner(builder, op, x.element())})[0]);
}

// A NaN beats every number, as it does in NumPy.
Exprs extremes(Expr x, Expr positions, const Axes& axes, bool largest, bool takes_last) {
  Builder& builder = x.builder();
  const graph::Type value = {x.element()};
  const graph::Type position = {positions.element()};
  graph::Block chooser = builder.region({value, position, value, position}, [&](const Values& all) {
    const Exprs pairs = exprs_of(builder, all);
    const Expr a = pairs[0], at_a = pairs[1], b = pairs[2], at_b = pairs[3];
    const Expr ties = (a == b) | (is_nan(a) & is_nan(b));
    const Expr is_better = (largest ? a > b : a < b) | is_nan(a);
    const Expr keeps = select(ties, takes_last ? at_a > at_b : at_a < at_b, is_better);
    return values_of({select(keeps, a, b), select(keeps, at_a, at_b)});
  });
  const Exprs initial = {
      identity_of(largest ? ScalarOp::Maximum : ScalarOp::Minimum, x),
      identity_of(takes_last ? ScalarOp::Maximum : ScalarOp::Minimum, positions)};
  return exprs_of(builder, builder.reduce(values_of({x, positions}), values_of(initial), axes,
                                          std::move(chooser)));
}

Expr softmax(Expr x, const Axes& axes) {
  const Expr powers = exp(less_its_largest(x, axes));
  const Expr total = reduce(ScalarOp::Add, widen(powers), axes).to(x.element());
  return powers / unreduce(total, x.shape(), axes);
}

Expr log_softmax(Expr x, const Axes& axes) {
  const Expr shifted = less_its_largest(widen(x), axes);
  const Expr total = log(reduce(ScalarOp::Add, exp(shifted), axes));
  return (shifted - unreduce(total, x.shape(), axes)).to(x.element());
}

Expr dot(Expr lhs, Expr rhs, const graph::Dot& axes) {
  const bool are_bytes = lhs.element().is_integer() && lhs.element().bits <= 8;
  return lhs.with(
      lhs.builder().dot(lhs.value(), rhs.value(), axes, are_bytes ? kI32 : lhs.element()));
}

Exprs iterate(Builder& builder, const Exprs& initial,
              const std::function<Expr(Expr counter, const Exprs& state)>& goes_on,
              const Step& step) {
  const Exprs start = join(initial, {filled(builder, {}, 0, kI64)});
  const auto region = [&](const Step& body) {
    return builder.region(types_of(start), [&](const Values& parameters) {
      return values_of(body({builder, parameters.back()},
                            exprs_of(builder, {parameters.begin(), parameters.end() - 1})));
    });
  };
  std::vector<graph::Block> regions;
  regions.push_back(region([&](Expr i, const Exprs& state) { return Exprs{goes_on(i, state)}; }));
  regions.push_back(
      region([&](Expr i, const Exprs& state) { return join(step(i, state), {i + 1}); }));
  return exprs_of(builder, builder.append(graph::While{}, values_of(start), types_of(start),
                                          std::move(regions)));
}

Exprs repeat(Builder& builder, const Dim& count, const Exprs& initial, const Step& step) {
  if (count == 0) return initial;
  Exprs state =
      iterate(builder, initial, [&](Expr i, const Exprs&) { return i < number(i, count); }, step);
  state.pop_back();
  return state;
}

}  // namespace tenon::onnx
