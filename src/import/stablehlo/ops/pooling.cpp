// reduce_window, and select_and_scatter, which is its gradient.

#include "import/stablehlo/constraints/window.h"
#include "import/stablehlo/ops/reductions.h"

namespace tenon::stablehlo {
namespace {

Window window_attributes(const Op& op, int rank) {
  const Attributes& given = op.attributes;
  return make_window(axis_range(0, rank), given.dims("window_dimensions", rank),
                     given.dims("window_strides", rank, 1), padding_attribute(op, rank),
                     given.dims("base_dilations", rank, 1),
                     given.dims("window_dilations", rank, 1));
}

// Without the axes along which it does nothing.
Window sliding_part(Window window) {
  std::erase_if(window, [](const WindowAxis& w) {
    return w.size == 1 && w.stride == 1 && w.low == 0 && w.high == 0 && w.base_dilation == 1 &&
           w.dilation == 1;
  });
  return window;
}

Arrays slide_all(const Op& op, Arrays tensors, const Arrays& fills, Window window) {
  window = fit_window(op, sliding_part(window), tensors[0].shape);
  for (size_t i = 0; i < tensors.size(); ++i)
    tensors[i] =
        tensors[i].zip(fills[i], [&](Expr x, Expr fill) { return slide(x, fill, window); });
  return tensors;
}

// JAX writes a cumulative op as a window of the whole axis, padded on one side.
bool is_cumulative(const Op& op, const Shape& shape, const WindowAxis& w) {
  const auto equal = [&](const Dim& a, const Dim& b) { return op.facts().proves_equal(a, b); };
  return equal(w.size, shape[w.along]) && w.stride == 1 && w.base_dilation == 1 &&
         w.dilation == 1 && equal(w.low + w.high, shape[w.along] - 1) &&
         (w.low == 0 || w.high == 0);
}

Arrays reduce_windows(const Op& op, const Reduction& reduction, const Window& window) {
  const Arrays& tensors = reduction.tensors();
  const Window sliding = sliding_part(window);
  if (sliding.size() == 1 && is_cumulative(op, tensors[0].shape, sliding[0]))
    return reduction.scan(tensors, {sliding[0].along, sliding[0].high != 0});
  const Arrays windows = slide_all(op, tensors, reduction.initial(), sliding);
  return reduction.reduce(windows, axis_range(tensors[0].rank(), windows[0].rank()));
}

Arrays reduce_window(Op& op) {
  op.require(!op.operands.empty(), "has no operands");
  const Window window = window_attributes(op, op.operands[0].rank());
  refuse_combining_layers(op, op.attributes.dims("window_dimensions", window.size()));
  return reduce_windows(op, Reduction(op), window);
}

Arrays dynamic_reduce_window(Op& op) {
  const Reduction reduction(op, 5);
  const size_t first = op.operands.size() - 5;
  const int rank = op.operands[0].rank();
  return reduce_windows(op, reduction,
                        make_window(axis_range(0, rank), op.sizes(first, {rank}),
                                    op.sizes(first + 1, {rank}), op.sizes(first + 4, {rank, 2}),
                                    op.sizes(first + 2, {rank}), op.sizes(first + 3, {rank})));
}

// Maps two (element, position) pairs to the chosen one. Padding has a negative position. The user's
// region sees the earlier element first, whatever order the reduction takes.
graph::Block chooser(const Op& op, const Element& element, ElementType position) {
  Builder& builder = op.builder;
  const graph::Block keeps_first =
      scalar_region(op, computation(op, 0), {element, element}, {kBool});
  const std::vector<graph::Type> pair = part_types({{element}, {position}});
  return builder.region(join(pair, pair), [&](const Values& parameters) {
    const auto choose = [](Expr condition, Exprs a, const Exprs& b) {
      for (size_t i = 0; i < a.size(); ++i) a[i] = select(condition, a[i], b[i]);
      return a;
    };
    const auto elements = [](const Exprs& both) { return Exprs(both.begin(), both.end() - 1); };
    const Exprs all = exprs_of(builder, parameters);
    const Exprs a(all.begin(), all.begin() + std::ssize(pair));
    const Exprs b(all.begin() + std::ssize(pair), all.end());
    const Expr is_in_order = a.back() < b.back();
    const Exprs first = choose(is_in_order, a, b), second = choose(is_in_order, b, a);
    const Expr keeps =
        apply_elementwise(op, keeps_first, join(elements(first), elements(second)))[0];
    return values_of(choose(keeps & (first.back() >= 0), first, second));
  });
}

// For each window, the row-major position of the element that it selects, or -1.
Value selected_positions(const Op& op) {
  const Array& x = op.operands[0];
  const Window window = window_attributes(op, x.rank());
  const Expr positions = flat_positions(op.builder, x.shape, position_type(element_count(x.shape)));
  const Arrays nothing = {zeros(op.builder, x.element, {}), make_array({positions.like(-1)})};
  const Arrays windows = slide_all(op, {x, make_array({positions})}, nothing, window);
  return op.builder
      .reduce(all_values(windows), all_values(nothing), axis_range(x.rank(), windows[0].rank()),
              chooser(op, x.element, positions.element()))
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
  const Arrays flat = {initial.map(broadcast_to, {count})};
  if (count == 0) return {initial.map(broadcast_to, x.shape)};
  const Values parts =
      builder.append(graph::Scatter{{0}, {{0, count - 1}}, graph::Scatter::Drop},
                     join(all_values(join(flat, combiner.promote(op, {source}))), {positions}),
                     part_types(flat), {combiner.block});
  return {regroup(flat, exprs_of(builder, parts))[0].map(reshape, x.shape)};
}

constexpr OpDefinition kPoolingOps[] = {
    {"stablehlo.reduce_window", reduce_window, kVariadic, 0, kVariadic, 1},
    {"@stablehlo.dynamic_reduce_window", dynamic_reduce_window, kVariadic, kReadsSizes, kVariadic},
    {"stablehlo.select_and_scatter", select_and_scatter, 3, 0, 1, 2},
};

}  // namespace

OpFamily pooling_ops() { return kPoolingOps; }

}  // namespace tenon::stablehlo
