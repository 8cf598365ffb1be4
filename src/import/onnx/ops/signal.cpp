// Windows and Fourier transforms. A transform is a product with its matrix, which suits short
// frames.
#include <numbers>

#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

constexpr double kTurn = 2 * std::numbers::pi;

Exprs cosine_window(const Node& node, double level, double first, double second) {
  const Dim size = node.size(0);
  node.require_at_most(0, size, "makes a window of size {1}");
  const Expr i = iota(node.builder, {size}, axis(0), kF32);
  const Expr angle = i * (kTurn / number(i, node.flag("periodic", true) ? size : size - 1));
  return {(level - first * cos(angle) + second * cos(2 * angle))
              .to(node.element_type("output_datatype", kF32))};
}

// Along one axis of x, whose last axis holds the real parts and perhaps the imaginary ones.
Expr transform(const Node& node, Expr x, int along, const Dim& length, const Dim& kept) {
  const int last = x.rank() - 1;
  node.require(x.size(last) == 1 || x.size(last) == 2, "has to have 1 or 2 parts on its last axis");
  node.require_at_most(1, length, "has the length {1}");
  const Dim used = node.facts().simplify(min(x.size(along), length));
  const Expr angles = iota(node.builder, {length}, axis(0), kF64) * -kTurn;
  const Expr turns = angles / number(angles, length);
  const Shape square = {used, kept};
  const Expr steps = iota(node.builder, square, Dim(axis(0)) * axis(1));
  const Expr entries = steps % number(steps, length);
  const auto times = [&](int part, Expr table) {
    return dot(slice(layer(x, last, part), along, 0, used).to(kF64), gather(table, {0}, 0, entries),
               {{}, {}, {along}, {0}});
  };
  const Expr cosines = cos(turns), sines = sin(turns);
  Exprs parts = {times(0, cosines), times(0, sines)};
  if (x.size(last) == 2) parts = {parts[0] - times(1, sines), parts[1] + times(1, cosines)};
  Axes order = axis_range(0, last - 1);
  order.insert(order.begin() + along, last - 1);
  for (Expr& part : parts) part = insert_axis(transpose(part, order), last).to(x.element());
  return concatenate(parts, last);
}

Exprs dft(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 2);
  const auto named =
      node.constant_integers("axis", 2).value_or(std::vector<int64_t>{node.version < 20 ? 1 : -2});
  const int along = node.axis(named.size() == 1 ? named[0] : -1, x.rank());
  node.require(along < x.rank() - 1, "has to transform one axis, and not that of the parts");
  node.require(!node.flag("inverse"), "is an inverse transform, which Tenon does not support");
  node.require(!node.flag("onesided") || x.shape().back() == 1,
               "is one-sided, so its input has to be real");
  const Dim length = node.has(1) ? node.size(1) : x.size(along);
  return {
      transform(node, x, along, length, node.flag("onesided") ? floor_div(length, 2) + 1 : length)};
}

Exprs stft(Node& node) {
  const Expr x = node.input(0).rank() == 2 ? insert_axis(node.input(0), 2) : node.input(0, 3);
  const Dim step = node.size(1);
  const Dim length = node.has(2) ? node.input(2, 1).size(0) : node.size(3);
  if (node.has(2) && node.has(3))
    node.require_equal(node.size(3), length, "has frames of {0}, and a window of {1}");
  node.require_at_most(1, step, "has frames {1} apart");
  node.require_at_most(length, x.size(1), "has frames of {0} in a signal of {1}");
  Expr frames = view(x, {x.size(0), floor_div(x.size(1) - length, step) + 1, length, x.size(2)},
                     {axis(0), step * axis(1) + axis(2), axis(3)});
  if (node.has(2)) frames = frames * spread(node.input(2), frames.shape(), {2});
  return {transform(node, frames, 2, length,
                    node.flag("onesided", true) ? floor_div(length, 2) + 1 : length)};
}

constexpr OpDefinition kSignalOps[] = {
    {"BlackmanWindow", [](Node& node) { return cosine_window(node, 0.42, 0.5, 0.08); }, 1,
     "output_datatype periodic"},
    {"DFT", dft, 3, "axis inverse onesided", Floats | Computes},
    {"HammingWindow", [](Node& node) { return cosine_window(node, 25.0 / 46, 21.0 / 46, 0); }, 1,
     "output_datatype periodic"},
    {"HannWindow", [](Node& node) { return cosine_window(node, 0.5, 0.5, 0); }, 1,
     "output_datatype periodic"},
    {"STFT", stft, 4, "onesided", Floats | Computes},
};

}  // namespace

OpFamily signal_ops() { return kSignalOps; }

}  // namespace tenon::onnx
