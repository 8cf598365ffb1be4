#include "import/onnx/ops/slices.h"

#include <algorithm>

#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// Exporters write "to the end" as the largest i32 or i64.
constexpr int64_t kBeyondAnyEnd = INT32_MAX;

Axes chosen_axes(const Node& node, size_t input, int rank, size_t count) {
  const auto named = node.constant_integers("axes", input);
  Axes axes = named ? node.axes(*named, rank) : axis_range(0, std::min<int64_t>(count, rank));
  node.require(axes.size() == count, "has {} axes for {} entries", axes.size(), count);
  return axes;
}

// A position that may count from the end, brought within [low, high].
Dim clamp_position(const Node& node, const Dim& position, const Dim& size, const Dim& low,
                   const Dim& high) {
  const std::optional<int64_t> known = position.constant();
  const int64_t beyond = std::max(kBeyondAnyEnd, size.constant().value_or(0) + 1);
  if (known && *known >= beyond) return high;
  if (known && *known <= -beyond) return low;
  const Dim is_negative = node.facts().simplify(max(0, min(1, -position)));
  return node.facts().simplify(max(low, min(position + size * is_negative, high)));
}

// A window of known size at a start that is data, as in a loop over layers.
std::optional<Expr> moving_window(const Node& node, Expr x, const Axes& axes) {
  const Dims* starts = node.translator.known_elements(node, node.input(1));
  const Dims* ends = node.translator.known_elements(node, node.input(2));
  if (!starts || !ends || axes.size() != 1 || ends->size() != 1 || !depends_on_data(starts->at(0)))
    return std::nullopt;
  const Dim size = ends->at(0) - starts->at(0);
  if (depends_on_data(size)) return std::nullopt;
  node.require_at_most(0, size, "takes {1} elements");
  node.require_at_most(size, x.size(axes[0]), "takes {0} of {1} elements");
  Shape shape = x.shape();
  shape[axes[0]] = size;
  const Expr start = node.scalar(1).to(kI64);
  Exprs corner(x.rank(), start.like(0));
  corner[axes[0]] = select(start < 0, start + number(start, x.size(axes[0])), start);
  return x.with(node.builder.dynamic_slice(x.value(), values_of(corner), shape));
}

Exprs slice_op(Node& node) {
  Expr x = node.input(0);
  const size_t count = node.has("starts") ? node.attribute("starts").integers.size()
                                          : node.input(1, 1).size(0).offset();
  const Axes axes = chosen_axes(node, 3, x.rank(), count);
  const auto steps = node.has(4) ? node.constant_integers(4) : std::vector<int64_t>(count, 1);
  if (!node.translator.can_measure() && node.has(1) && steps == std::vector<int64_t>{1}) {
    if (const std::optional<Expr> window = moving_window(node, x, axes)) return {*window};
  }
  const Dims starts = node.sizes("starts", 1).value_or(Dims());
  const Dims ends = node.sizes("ends", 2).value_or(Dims());
  node.require(starts.size() == count && ends.size() == count && steps.size() == count,
               "has {} starts, {} ends and {} steps", starts.size(), ends.size(), steps.size());
  for (size_t i = 0; i < count; ++i) {
    node.require(steps[i] != 0, "has a step of 0");
    const int64_t step = std::clamp(steps[i], -kBeyondAnyEnd, kBeyondAnyEnd);
    const Dim size = x.size(axes[i]);
    const Dim last = step > 0 ? size : size - 1;
    const Dim start =
        node.facts().simplify(min(clamp_position(node, starts[i], size, 0, last), last));
    const Dim end = clamp_position(node, ends[i], size, step > 0 ? 0 : -1, last);
    const Dim taken = ceil_div(step > 0 ? end - start : start - end, std::abs(step));
    x = slice(x, axes[i], start, node.facts().simplify(max(taken, 0)), step);
  }
  return {x};
}

Exprs split(Node& node) {
  const Expr x = node.input(0);
  const int along = node.axis(node.integer("axis", 0), x.rank());
  if (const std::optional<Dims> sizes = node.sizes("split", 1))
    return cut_into(node, x, along, *sizes);
  const int64_t count = std::ssize(node.syntax.outputs);
  node.require(node.positive("num_outputs", count) == count,
               "has {} outputs, which is not its num_outputs", count);
  const Dim each = node.has("num_outputs") ? node.facts().simplify(ceil_div(x.size(along), count))
                                           : node.divide(x.size(along), count, "elements");
  return cut_into(node, x, along,
                  join(Dims(count - 1, each), {x.size(along) - each * (count - 1)}));
}

Exprs concat(Node& node) {
  return {join_pieces(node, node.inputs(), node.axis(node.integer("axis"), node.input(0).rank()))};
}

// Where a position of the result lies in an axis of `size`, which starts at position 0.
Dim mirrored(const Node& node, std::string_view mode, const Dim& position, const Dim& size,
             const Dim& reach) {
  node.require_at_most(1, size, "cannot extend an axis of size {1}");
  if (mode == "edge" || size == 1) return max(0, min(position, size - 1));
  if (mode == "wrap") return mod(position, size);
  if (size.is_constant() && !node.facts().proves_at_most(reach, size - 1)) {
    const Dim phase = mod(position, 2 * size - 2);
    return min(phase, 2 * size - 2 - phase);
  }
  node.require_at_most(reach, size - 1, "reflects {0} elements, and has only {1} to reflect");
  return min(max(position, -position), 2 * size - 2 - position);
}

Exprs pad_op(Node& node) {
  Expr x = node.input(0);
  const Dims amounts = node.has("pads") ? *node.sizes("pads", 1) : node.sizes(1);
  const Axes axes = chosen_axes(node, 3, x.rank(), node.has(3) ? amounts.size() / 2 : x.rank());
  node.require(amounts.size() == 2 * axes.size(), "has {} pads for {} axes", amounts.size(),
               axes.size());
  Index low(x.rank()), high(x.rank());
  place(low, axes, Index(amounts.begin(), amounts.begin() + std::ssize(axes)));
  place(high, axes, Index(amounts.begin() + std::ssize(axes), amounts.end()));
  Shape shape = x.shape();
  for (const int a : axes) {
    shape[a] = low[a] + shape[a] + high[a];
    node.require_at_most(0, shape[a], "leaves an axis with the size {1}");
  }
  const std::string_view mode = node.choice("mode", {"constant", "edge", "reflect", "wrap"});
  if (mode == "constant")
    return {pad(x, node.has(2) ? node.scalar(2) : node.real("value", 0), shape, low)};

  // Negative amounts crop first.
  IndexMap source = identity_map(x.rank());
  for (const int a : axes) {
    if (low[a] == 0 && high[a] == 0) continue;
    const Dim first = node.facts().simplify(max(-low[a], 0));
    const Dim size = node.facts().simplify(x.size(a) - first - max(-high[a], 0));
    source[a] =
        first + mirrored(node, mode, source[a] - low[a] - first, size, max(low[a], high[a]));
  }
  return {view(x, shape, source)};
}

Exprs center_crop_pad(Node& node) {
  const Expr x = node.input(0);
  const Dims sizes = node.sizes(1);
  const Axes axes = chosen_axes(node, 2, x.rank(), sizes.size());
  Shape shape = x.shape();
  place(shape, axes, sizes);
  Index low(x.rank());
  for (const int a : axes) {
    node.require_at_most(0, shape[a], "is given the size {1}");
    const Dim growth = shape[a] - x.size(a);
    low[a] = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
  }
  return {pad(x, 0, shape, low)};
}

constexpr OpDefinition kOps[] = {
    {"CenterCropPad", center_crop_pad, 2, "axes"}, {"Concat", concat, kAnyCount, "axis"},
    {"Pad", pad_op, 4, "mode pads value"},         {"Slice", slice_op, 5, "axes ends starts"},
    {"Split", split, 2, "axis num_outputs split"},
};

}  // namespace

Expr join_pieces(const Node& node, Exprs pieces, int along) {
  Shape shape = pieces[0].shape();
  for (Expr& piece : pieces) {
    node.require(piece.rank() == shape.size(), "joins tensors of rank {} and {}", shape.size(),
                 piece.rank());
    shape[along] = piece.size(along);
    piece = node.conform(piece, shape);
  }
  return concatenate(pieces, along);
}

Exprs cut_into(const Node& node, Expr x, int along, const Dims& sizes) {
  Exprs pieces;
  Dim start = 0;
  for (const Dim& size : sizes) {
    node.require_at_most(0, size, "makes a piece of size {1}");
    pieces.push_back(slice(x, along, start, size));
    start = start + size;
  }
  node.require_equal(start, x.size(along),
                     "cuts pieces of {0} elements in all from an axis of {1}");
  return pieces;
}

OpFamily slice_ops() { return kOps; }

}  // namespace tenon::onnx
