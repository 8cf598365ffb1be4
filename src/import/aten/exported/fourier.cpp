// The functions of torch.fft, and the short-time transform.
#include <algorithm>
#include <array>

#include "import/aten/exported/table.h"
#include "import/common/fft.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs fourier_parts(const Node& node) {
  Exprs parts = node.translator.parts_of(node.argument("self"));
  for (Expr& x : parts) x = x.to(node.math_type());
  return parts;
}

void require_fourier_length(const Node& node, const Dim& length) {
  node.require_at_most(1, length, "transforms {1} points");
  node.require_at_most(length, kFftLengthLimit - 1, "transforms {0} points; the limit is {1}");
}

// The last ones, unless they are named: one, two, as many as have lengths, or all.
Axes fourier_axes(const Node& node, int rank) {
  if (node.has("dim")) return node.axes(node.integers("dim"), rank);
  const char suffix = node.syntax.op.back();
  const int64_t count = suffix == 't'   ? 1
                        : suffix == '2' ? 2
                        : node.has("s") ? std::ssize(node.items("s"))
                                        : rank;
  node.require(count <= rank, "transforms {} axes of {}", count, rank);
  return axis_range(rank - count, rank);
}

// The real signal, if there is one, runs along the last of the axes.
template <bool kIsInverse, bool kIsReal>
Exprs fourier_op(Node& node) {
  Exprs parts = fourier_parts(node);
  const Shape shape = node.shape();
  Axes axes = fourier_axes(node, parts[0].rank());
  node.require(!axes.empty() && shape.size() == parts[0].rank(), "has no axis to transform");
  const int last = axes.back();
  Shape lengths = shape;
  if (kIsReal && !kIsInverse) {
    const Dims given = node.sizes(node.has("n") ? "n" : "s");
    lengths[last] = given.empty() || given.back() == -1 ? parts[0].size(last) : given.back();
  }
  if (!kIsInverse) std::ranges::reverse(axes);
  for (const int along : axes) {
    const Dim& n = lengths[along];
    require_fourier_length(node, n);
    if (!kIsReal || along != last) {
      parts = (kIsInverse ? ifft : fft)(node.facts(), parts, along, n).parts();
    } else if (kIsInverse) {
      parts.resize(2, full(node.builder, parts[0].shape(), 0, parts[0].element()));
      parts = {irfft(node.facts(), Complex(parts), along, n)};
    } else {
      parts = rfft(node.facts(), parts[0], along, n).parts();
    }
  }
  const std::string_view norm = node.text("norm", "backward");
  const Expr count = number(parts[0], element_count(pick(lengths, axes)));
  for (Expr& x : parts) {
    if (norm == "ortho") x = x * rsqrt(count);
    if (norm == (kIsInverse ? "backward" : "forward")) x = x / count;
  }
  return parts;
}

// Gives [batch, frequencies, frames]. torch.stft has padded the signal already.
Exprs short_time_fourier_op(Node& node) {
  const Expr x = node.tensor("self").to(node.math_type());
  node.require(x.rank() == 1 || x.rank() == 2, "has {} as its signal", type_name(x));
  node.require(!node.flag("align_to_window"), "aligns its frames to the window");
  const int time = x.rank() - 1;
  const Dim n = node.size("n_fft"), hop = node.size("hop_length", floor_div(n, 4));
  const Dim width = node.size("win_length", n);
  require_fourier_length(node, n);
  node.require_at_most(1, min(hop, width), "has a hop or a window of {1} samples");
  node.require_at_most(n, x.size(time), "has frames of {0} samples, and a signal of {1}");

  const Shape shape = join(replaced(x.shape(), time, n), {floor_div(x.size(time) - n, hop) + 1});
  const Expr window = node.has("window") ? node.conform(node.tensor("window"), {width})
                                         : full(node.builder, {width}, 1, x.element());
  const Expr frames =
      view(x, shape, replaced(identity_map(x.rank()), time, axis(time) + hop * axis(time + 1))) *
      broadcast(pad(window.to(x.element()), 0, {n}, {floor_div(n - width, 2)}), shape, {time});
  Complex z = node.flag("onesided", true) ? rfft(node.facts(), frames, time, n)
                                          : fft(node.facts(), {frames}, time, n);
  if (node.flag("normalized")) z = z.map([&](Expr part) { return part * rsqrt(number(x, n)); });
  return node.result().element.is_complex() ? z.parts() : Exprs{stack(z.parts(), time + 2)};
}

constexpr auto kFourierOps = std::to_array<OpDefinition>({
    {"fft_fft fft_fft2 fft_fftn", fourier_op<false, false>, WithComplex},
    {"fft_ifft fft_ifft2 fft_ifftn", fourier_op<true, false>, WithComplex},
    {"fft_rfft fft_rfft2 fft_rfftn", fourier_op<false, true>, WithComplex},
    {"fft_irfft fft_irfft2 fft_irfftn", fourier_op<true, true>, WithComplex},
    {"stft", short_time_fourier_op, WithComplex},
});

}  // namespace

OpFamily fourier_ops() { return kFourierOps; }

}  // namespace tenon::aten
