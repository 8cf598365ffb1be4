// Complex numbers and their parts, and Fourier transforms.
#include <array>
#include <numbers>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"
#include "import/common/fft.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs complex_op(Node& node) { return {node.operand("real"), node.operand("imag")}; }

Exprs polar_op(Node& node) {
  const Expr length = node.operand("abs"), angle = node.operand("angle");
  return {length * cos(angle), length * sin(angle)};
}

Exprs angle_op(Node& node) {
  if (node.is_complex("self")) return {atan2(node.complex("self").im, node.complex("self").re)};
  const Expr x = node.operand("self");
  return {select(is_nan(x), x, select(copy_sign(1, x) < 0, x.like(std::numbers::pi), 0))};
}

Exprs conjugate_op(Node& node) {
  return node.is_complex("self") ? conjugate(node.complex("self")).parts()
                                 : Exprs{node.tensor("self")};
}

Exprs view_as_real_op(Node& node) {
  const Complex z = node.complex("self");
  return {stack(z.parts(), z.re.rank())};
}

Exprs view_as_complex_op(Node& node) {
  const Expr pairs = node.conform(node.tensor("self"), join(node.shape(), {2}));
  return {index_along(pairs, pairs.rank() - 1, 0), index_along(pairs, pairs.rank() - 1, 1)};
}

// The axes that a node transforms. `shape` is that of the signal, of which none may be halved.
struct Transform {
  Transform(const Node& node, const Shape& shape)
      : axes(node.axes(node.integers("dim"), static_cast<int>(shape.size()))),
        length(element_count(pick(shape, axes))),
        normalization(node.integer("normalization")) {
    node.require(node.element() == kF32 || node.element() == kF64, "transforms {}",
                 to_string(node.element()));
    node.require(node.complex("self").re.rank() == shape.size(), "changes the rank of its operand");
    for (const int a : axes) {
      node.require_at_most(1, shape[a], "has the length {1}");
      node.require_at_most(shape[a], kFftLengthLimit - 1, "has the length {0}; the limit is {1}");
    }
  }

  // Takes the last of the axes, which is the one that is halved for a real signal.
  int take_last(const Node& node) {
    node.require(!axes.empty(), "has no axis to transform");
    const int last = axes.back();
    axes.pop_back();
    return last;
  }

  Complex apply(const Node& node, Complex z, bool is_forward) const {
    for (const int a : axes)
      z = (is_forward ? fft : ifft)(node.facts(), z.parts(), a, z.re.size(a));
    return z;
  }

  // PyTorch numbers the divisors 1, sqrt(n) and n.
  Exprs normalized(Exprs parts) const {
    if (normalization == 0) return parts;
    const Expr count = number(parts[0], length);
    const Expr scale = normalization == 1 ? rsqrt(count) : 1 / count;
    for (Expr& x : parts) x = x * scale;
    return parts;
  }

  Axes axes;
  Dim length;
  int64_t normalization;
};

Exprs fft_c2c_op(Node& node) {
  const Complex z = node.complex("self").to(node.element());
  const Transform transform(node, z.re.shape());
  return transform.normalized(transform.apply(node, z, node.flag("forward")).parts());
}

Exprs fft_r2c_op(Node& node) {
  const Expr x = node.converted("self");
  Transform transform(node, x.shape());
  const int last = transform.take_last(node);
  const Complex z = node.flag("onesided") ? rfft(node.facts(), x, last, x.size(last))
                                          : fft(node.facts(), {x}, last, x.size(last));
  return transform.normalized(transform.apply(node, z, true).parts());
}

Exprs fft_c2r_op(Node& node) {
  Transform transform(node, node.shape());
  const int last = transform.take_last(node);
  const Dim length = node.shape()[last], half = half_spectrum_size(length);
  const Complex z = node.complex("self").to(node.element());
  node.require_at_most(half, z.re.size(last), "needs {0} frequencies, and has {1}");
  const Complex used = z.map([&](Expr x) {
    return node.conform(slice(x, last, 0, half), replaced(node.shape(), last, half));
  });
  return transform.normalized(
      {irfft(node.facts(), transform.apply(node, used, false), last, length)});
}

constexpr auto kSignalOps = std::to_array<OpDefinition>({
    {"complex", complex_op, WithComplex},
    {"polar", polar_op, WithComplex},
    {"angle", angle_op, WithComplex},
    {"_conj", conjugate_op, WithComplex | Aliases},
    {"_conj_physical", conjugate_op, WithComplex},
    {"view_as_real", view_as_real_op, WithComplex | Aliases},
    {"view_as_complex", view_as_complex_op, WithComplex | Aliases},
    {"_fft_c2c", fft_c2c_op, WithComplex},
    {"_fft_r2c", fft_r2c_op, WithComplex},
    {"_fft_c2r", fft_c2r_op, WithComplex},
});

}  // namespace

OpFamily signal_ops() { return kSignalOps; }

}  // namespace tenon::aten
