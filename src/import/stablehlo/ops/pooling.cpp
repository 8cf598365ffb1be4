// reduce_window, and select_and_scatter, which is its gradient.

#include "import/stablehlo/constraints/window.h"
#include "import/stablehlo/ops/reductions.h"
#include "import/stablehlo/ops/shape_ops.h"

namespace tenon::stablehlo {
namespace {

Window window_attributes(const Op& op, int rank) {
  const Attributes& given = op.attributes;
  return {given.dims("window_dimensions", rank), given.dims("window_strides", rank, 1),
          padding_attribute(op, rank), given.dims("base_dilations", rank, 1),
          given.dims("window_dilations", rank, 1)};
}

// The axes along which the window does anything.
Axes sliding_axes(const Window& window) {
  Axes axes;
  for (int i = 0; i < std::ssize(window.sizes); ++i) {
    const bool rests = window.sizes[i] == 1 && window.strides[i] == 1 && window.low(i) == 0 &&
                       window.high(i) == 0 && window.base_dilations[i] == 1 &&
                       window.dilations[i] == 1;
    if (!rests) axes.push_back(i);
  }
  return axes;
}

Window restrict(const Window& window, const Axes& axes) {
  Dims padding;
  for (const int i : axes) padding.insert(padding.end(), {window.low(i), window.high(i)});
  return {pick(window.sizes, axes), pick(window.strides, axes), padding,
          pick(window.base_dilations, axes), pick(window.dilations, axes)};
}

// JAX writes a cumulative op as a window of the whole axis, padded on one side.
std::optional<graph::Scan> as_scan(const Op& op, const Shape& shape, const Window& window, int i) {
  const auto equal = [&](const Dim& a, const Dim& b) { return op.facts().proves_equal(a, b); };
  const bool is_whole = equal(window.sizes[i], shape[i]) && window.strides[i] == 1 &&
                        window.base_dilations[i] == 1 && window.dilations[i] == 1;
  if (!is_whole || !equal(window.low(i) + window.high(i), shape[i] - 1)) return std::nullopt;
  if (window.low(i) != 0 && window.high(i) != 0) return std::nullopt;
  return graph::Scan{i, window.high(i) != 0};
}

Arrays reduce_windows(const Op& op, const Reduction& reduction, const Window& window) {
  Arrays tensors = reduction.tensors();
  const int rank = tensors[0].rank();
  const Axes axes = sliding_axes(window);
  if (axes.size() == 1) {
    if (const auto scan = as_scan(op, tensors[0].shape, window, axes[0]))
      return reduction.scan(tensors, *scan);
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i] = slide(op, tensors[i], reduction.initial()[i], restrict(window, axes), axes);
  }
  return reduction.reduce(tensors, axis_range(rank, tensors[0].rank()));
}

Arrays reduce_window(Op& op) {
  op.require(!op.operands.empty(), "has no operands");
  const Window window = window_attributes(op, op.operands[0].rank());
  refuse_combining_layers(op, window.sizes);
  return reduce_windows(op, Reduction(op), window);
}

Arrays dynamic_reduce_window(Op& op) {
  const Reduction reduction(op, 5);
  const size_t first = op.operands.size() - 5;
  const int rank = op.operands[0].rank();
  return reduce_windows(
      op, reduction,
      {op.sizes(first, {rank}), op.sizes(first + 1, {rank}), op.sizes(first + 4, {rank, 2}),
       op.sizes(first + 2, {rank}), op.sizes(first + 3, {rank})});
}

// Maps two (element, position) pairs to the chosen one. Padding has a negative position. The user's
// region sees the earlier element first, whatever order the reduction takes.
graph::Block chooser(const Op& op, const Element& element, ElementType position) {
  Builder& builder = op.builder;
  const graph::Block keeps_first =
      scalar_region(op, computation(op, 0), {element, element}, {kBool});
  const std::vector<graph::Type> pair = part_types({{element}, {position}});
  return builder.region(join(pair, pair), [&](const Values& parameters) {
    const auto choose = [&](Expr condition, const Values& a, const Values& b) {
      Values chosen;
      for (size_t i = 0; i < a.size(); ++i)
        chosen.push_back(select(condition, Expr(builder, a[i]), Expr(builder, b[i])).value());
      return chosen;
    };
    const auto elements = [](const Values& candidate) {
      return Values(candidate.begin(), candidate.end() - 1);
    };
    const Values a(parameters.begin(), parameters.begin() + std::ssize(pair));
    const Values b(parameters.begin() + std::ssize(pair), parameters.end());
    const Expr is_in_order = Expr(builder, a.back()) < Expr(builder, b.back());
    const Values first = choose(is_in_order, a, b);
    const Values second = choose(is_in_order, b, a);
    const Expr keeps(
        builder, apply_elementwise(op, keeps_first, join(elements(first), elements(second)))[0]);
    return choose(keeps & (Expr(builder, first.back()) >= 0), first, second);
  });
}

// For each window, the row-major position of the element that it selects, or -1.
Value selected_positions(const Op& op) {
  Builder& builder = op.builder;
  const Array& x = op.operands[0];
  const Window window = window_attributes(op, x.rank());
  const Axes axes = sliding_axes(window);
  const ElementType type = position_type(element_count(x.shape));
  const Array positions = make_array(
      builder, {builder.iota(type, x.shape, linearize(identity_map(x.rank()), x.shape))});
  const Arrays nothing = {zeros(builder, x.element, {}),
                          make_array(builder, {builder.splat(Scalar::from_int(type, -1))})};
  const Arrays windows = {slide(op, x, nothing[0], restrict(window, axes), axes),
                          slide(op, positions, nothing[1], restrict(window, axes), axes)};
  return builder
      .reduce(all_parts(windows), all_parts(nothing), axis_range(x.rank(), windows[0].rank()),
              chooser(op, x.element, type))
      .back();
}

Arrays select_and_scatter(Op& op) {
  Builder& builder = op.builder;
  const Array& x = op.operands[0];
  const Value positions = selected_positions(op);
  const Array source = op.conform(op.operands[1], builder.shape(positions), "its source");
  op.require(source.element.is_like(x.element), "has {} as the source for {}", source, x);
  const Combiner combiner(op, computation(op, 1), {x});
  const Array initial = combiner.initial_value(op, op.scalar_operand(2), x, 0);
  const Dim count = element_count(x.shape);
  const Arrays flat = {broadcast(builder, initial, {count})};
  if (count == 0) return {broadcast(builder, initial, x.shape)};
  const Values parts =
      builder.append(graph::Scatter{{0}, {{0, count - 1}}, graph::Scatter::Drop},
                     join(all_parts(join(flat, combiner.promote(op, {source}))), {positions}),
                     part_types(flat), {combiner.block});
  return {reshape(builder, regroup(builder, flat, parts)[0], x.shape)};
}

constexpr OpDefinition kPoolingOps[] = {
    {"stablehlo.reduce_window", reduce_window, kVariadic, 0, kVariadic, 1},
    {"@stablehlo.dynamic_reduce_window", dynamic_reduce_window, kVariadic, kReadsSizes, kVariadic},
    {"stablehlo.select_and_scatter", select_and_scatter, 3, 0, 1, 2},
};

}  // namespace

OpFamily pooling_ops() { return kPoolingOps; }

}  // namespace tenon::stablehlo
