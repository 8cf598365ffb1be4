// The four kinds of Fourier transform, over up to three dimensions.

#include "import/common/fft.h"

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {
namespace {

Arrays fft_op(Op& op) {
  enum Kind : uint8_t { kForward, kInverse, kFromReal, kToReal };
  const int kind = op.attributes.choice("fft_type", {"FFT", "IFFT", "RFFT", "IRFFT"});
  const std::vector<int64_t> lengths = op.attributes.integers("fft_length");
  const Array& x = op.operands[0];
  const int count = static_cast<int>(lengths.size());
  op.require(count >= 1 && count <= std::min(3, x.rank()),
             "transforms {} dimensions of {}; expected 1 to 3 that it has", count, x);
  op.require(kind == kFromReal ? x.element == kF32 || x.element == kF64 : x.element.is(kComplex),
             "takes {}; expected {} elements", x, kind == kFromReal ? "f32 or f64" : "complex");
  double volume = 1;
  for (const int64_t length : lengths) {
    op.require(length >= 0 && length < kFftLengthLimit,
               "has the length {}; expected one in [0, 2^31)", length);
    volume *= static_cast<double>(length);
  }
  const int64_t n = lengths.back();
  const int first = x.rank() - count, last = x.rank() - 1;
  Shape shape = join(pick(x.shape, axis_range(0, first)), Shape(lengths.begin(), lengths.end()));
  if (kind == kToReal) shape.back() = half_spectrum_size(n);
  Exprs parts = op.conform(x, shape, "its operand").parts;

  const bool is_forward = kind == kForward || kind == kFromReal;
  const auto transform = is_forward ? fft : ifft;
  // Here the first kernel scales as it reads.
  if (!is_forward)
    parts = Complex(parts).map([&](Expr part) { return part * (1 / volume); }).parts();
  if (kind == kFromReal) parts = rfft(op.facts(), parts[0], last, n).parts();
  if (kind == kForward || kind == kInverse) parts = transform(op.facts(), parts, last, n).parts();
  for (int along = first; along < last; ++along)
    parts = transform(op.facts(), parts, along, shape[along]).parts();
  if (kind == kToReal) parts = {irfft(op.facts(), Complex(parts), last, n)};
  return {make_array(parts)};
}

constexpr OpDefinition kFftOps[] = {{"stablehlo.fft", fft_op, 1}};

}  // namespace

OpFamily fft_ops() { return kFftOps; }

}  // namespace tenon::stablehlo
