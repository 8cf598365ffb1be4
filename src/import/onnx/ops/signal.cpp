// Windows, Fourier transforms and filter banks.
#include <numbers>

#include "import/common/fft.h"
#include "import/common/windows.h"
#include "import/onnx/data_checks.h"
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

int part_count(const Node& node, Expr x) {
  const Dim size = x.shape().back();
  return 1 + static_cast<int>(node.choose({{size - 1, 1 - size}, {size - 2, 2 - size}}, size, 0,
                                          "has {0} parts on its last axis; expected 1 or 2"));
}

// Those on the last axis of x: the real parts, and perhaps the imaginary ones. Transforms work in
// f64, so that what should cancel does, to the precision of the result.
Exprs parts_to_transform(const Node& node, Expr x, const Dim& length) {
  const int last = x.rank() - 1;
  node.require_at_most(1, length, "has the length {1}");
  node.require_at_most(length, kFftLengthLimit - 1, "has the length {0}; the limit is {1}");
  Exprs parts;
  for (int i = 0; i < part_count(node, x); ++i) parts.push_back(index_along(x, last, i).to(kF64));
  return parts;
}

Expr inverse_transform(const Node& node, Expr x, int along, const Dim& length, bool is_one_sided) {
  const Exprs given = parts_to_transform(node, x, length);
  Exprs parts = is_one_sided ? Exprs{irfft(node.facts(), Complex(given), along, length)}
                             : ifft(node.facts(), given, along, length).parts();
  for (Expr& part : parts) part = (part / number(part, length)).to(x.element());
  return stack(parts, x.rank() - 1);
}

Expr fourier_transform(const Node& node, Expr x, int along, const Dim& length, bool is_one_sided) {
  const Exprs parts = parts_to_transform(node, x, length);
  const Complex z = is_one_sided && parts.size() == 1 ? rfft(node.facts(), parts[0], along, length)
                                                      : fft(node.facts(), parts, along, length);
  const Expr y = stack(z.to(x.element()).parts(), x.rank() - 1);
  return is_one_sided ? slice(y, along, 0, half_spectrum_size(length)) : y;
}

Exprs dft(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 2);
  const auto named =
      node.constant_integers("axis", 2).value_or(std::vector<int64_t>{node.version < 20 ? 1 : -2});
  const int along = node.axis(named.size() == 1 ? named[0] : -1, x.rank());
  node.require(along < x.rank() - 1, "has to transform one axis, and not that of the parts");
  const bool is_inverse = node.flag("inverse"), is_one_sided = node.flag("onesided");
  node.require(!is_one_sided || part_count(node, x) == (is_inverse ? 2 : 1),
               "is one-sided, so its input has to be {}", is_inverse ? "complex" : "real");
  const Dim whole = is_inverse && is_one_sided ? 2 * (x.size(along) - 1) : x.size(along);
  const Dim length = node.has(1) ? node.size(1) : whole;
  return {
      (is_inverse ? inverse_transform : fourier_transform)(node, x, along, length, is_one_sided)};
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

// Each band is a triangle over the bins of a spectrum, whose corners are evenly spaced in mels.
Exprs mel_weight_matrix(Node& node) {
  const Dim bands = node.size(0), length = node.size(1), bins = floor_div(length, 2) + 1;
  node.require_at_most(0, bands, "makes {1} bands");
  node.require_at_most(0, length, "has the length {1}");
  const auto bin_of = [&](Expr hertz) {
    return floor(number(hertz, length + 1) * hertz / node.scalar(2).to(hertz.element()));
  };
  const auto mels = [&](size_t input) {
    const Expr hertz = node.scalar(input).to(kF32), bin = bin_of(hertz);
    require_all(node, (bin >= 0) & (bin < number(bin, bins)), "has an edge outside its spectrum");
    return log(1 + hertz.to(kF64) / 700);  // in any unit, since only their spacing counts
  };
  const Expr lowest = mels(3), spacing = (mels(4) - lowest) / number(lowest, bands + 2);
  const Expr steps = iota(node.builder, {bands + 2}, axis(0), kF64);
  const Expr hertz =
      select(steps == 0, node.scalar(3).to(kF64), 700 * expm1(lowest + spacing * steps));
  const Shape shape = {bins, bands};
  const auto corner = [&](int i) { return broadcast_to(slice(bin_of(hertz), 0, i, bands), shape); };
  const Expr bin = iota(node.builder, shape, axis(0), kF64), peak = corner(1);
  const Expr foot = select(bin < peak, corner(0), corner(2));
  const Expr slope = select(foot == peak, 0, maximum((bin - foot) / (peak - foot), 0));
  return {select(bin == peak, 1, slope).to(node.element_type("output_datatype", kF32))};
}

constexpr OpDefinition kSignalOps[] = {
    {"BlackmanWindow", [](Node& node) { return cosine_window(node, 0.42, 0.5, 0.08); }, 1,
     "output_datatype periodic"},
    {"DFT", dft, 3, "axis inverse onesided", Floats | Computes},
    {"HammingWindow", [](Node& node) { return cosine_window(node, 25.0 / 46, 21.0 / 46, 0); }, 1,
     "output_datatype periodic"},
    {"HannWindow", [](Node& node) { return cosine_window(node, 0.5, 0.5, 0); }, 1,
     "output_datatype periodic"},
    {"MelWeightMatrix", mel_weight_matrix, 5, "output_datatype"},
    {"STFT", stft, 4, "onesided", Floats | Computes},
};

}  // namespace

OpFamily signal_ops() { return kSignalOps; }

}  // namespace tenon::onnx
