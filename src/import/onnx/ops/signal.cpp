// Windows and Fourier transforms.
#include <numbers>

#include "import/common/fft.h"
#include "import/common/windows.h"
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

// Along one axis of x, whose last axis holds the real parts and perhaps the imaginary ones. It
// works in f64, so that what should cancel does, to the precision of the result.
Expr fourier_transform(const Node& node, Expr x, int along, const Dim& length, bool is_one_sided) {
  const int last = x.rank() - 1;
  node.require(x.size(last) == 1 || x.size(last) == 2, "has to have 1 or 2 parts on its last axis");
  node.require_at_most(1, length, "has the length {1}");
  node.require_at_most(length, kFftLengthLimit - 1, "has the length {0}; the limit is {1}");
  Exprs parts;
  for (int i = 0; i < x.size(last).offset(); ++i) parts.push_back(index_along(x, last, i).to(kF64));
  const Complex z = is_one_sided && parts.size() == 1 ? rfft(node.facts(), parts[0], along, length)
                                                      : fft(node.facts(), parts, along, length);
  const Expr y = stack(z.to(x.element()).parts(), last);
  return is_one_sided ? slice(y, along, 0, half_spectrum_size(length)) : y;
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
  return {fourier_transform(node, x, along, length, node.flag("onesided"))};
}

Exprs stft(Node& node) {
  const Expr x = node.input(0).rank() == 2 ? insert_axis(node.input(0), 2) : node.input(0, 3);
  const Dim step = node.size(1);
  const Dim length = node.has(2) ? node.input(2, 1).size(0) : node.size(3);
  if (node.has(2) && node.has(3))
    node.require_equal(node.size(3), length, "has frames of {0}, and a window of {1}");
  node.require_at_most(1, step, "has frames {1} apart");
  node.require_at_most(length, x.size(1), "has frames of {0} in a signal of {1}");
  WindowAxis frame = {.along = 1, .size = length, .stride = step};
  frame.fit(node.facts(), x.size(1));
  Expr frames = swap_axes(slide(x, 0, {frame}), 2, 3);
  if (node.has(2)) frames = frames * broadcast(node.input(2), frames.shape(), {2});
  return {fourier_transform(node, frames, 2, length, node.flag("onesided", true))};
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
