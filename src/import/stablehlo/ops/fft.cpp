// Fourier transforms in O(n log n): a few passes, each a product with a small DFT matrix.

#include <bit>
#include <numbers>

#include "import/stablehlo/math/complex_math.h"
#include "import/stablehlo/ops/conversions.h"
#include "import/stablehlo/ops/dots.h"

namespace tenon::stablehlo {
namespace {

// A pass costs its radix in multiplications for each element, but reads memory only once.
constexpr int64_t kBestRadix = 32;
// A larger prime costs more as one pass than as three transforms of a power of two.
constexpr int64_t kLargestRadix = 256;
// The squares of positions have to fit in 64 bits.
constexpr int64_t kLongest = int64_t{1} << 31;

// Radices whose product is n, or none if n has a large prime factor.
std::optional<std::vector<int64_t>> factorize(int64_t n) {
  std::vector<int64_t> radices;
  while (n > 1) {
    int64_t radix = kBestRadix;
    while (n % radix != 0) --radix;
    for (int64_t prime = kBestRadix; radix == 1; ++prime) {
      if (prime > kLargestRadix) return std::nullopt;
      if (n % prime == 0) radix = prime;
    }
    radices.push_back(radix);
    n /= radix;
  }
  return radices;
}

Shape with_last(Shape shape, const Shape& sizes, size_t replaced = 1) {
  shape.resize(shape.size() - replaced);
  return join(std::move(shape), sizes);
}

// Transforms complex tensors along their last axis, without scaling.
class Fourier {
 public:
  Fourier(const Op& op, Element element) : op_(op), builder_(op.builder), element_(element) {}

  // `sign` is that of the exponent: -1 for the forward transform.
  Array transform(const Array& x, int sign) const {
    const int64_t n = x.shape.back().offset();
    const auto radices = factorize(n);
    if (!radices) return bluestein(x, n, sign);
    // Stockham's order: the axes are [..., positions that remain, frequencies so far].
    Array state = reshape(builder_, x, with_last(x.shape, {n, 1}));
    for (const int64_t radix : *radices) state = pass(state, radix, sign);
    return reshape(builder_, state, x.shape);
  }

 private:
  // exp(sign * 2 pi i * steps / period) at each position of the shape.
  Array roots(const Shape& shape, const Dim& steps, int64_t period, int sign) const {
    const Expr reduced = Expr(builder_, builder_.iota(kI64, shape, steps)) % period;
    const Expr nearest = select(reduced > period / 2, reduced - period, reduced);
    const Expr angle =
        nearest.to(kF64) * (sign * 2 * std::numbers::pi / static_cast<double>(period));
    return Complex(cos(angle), sin(angle)).to(element_.part()).array();
  }

  Array times(const Array& x, const Array& factors, const Axes& axes) const {
    return (Complex(builder_, x) * Complex(builder_, broadcast(builder_, factors, x.shape, axes)))
        .array();
  }

  Array pass(const Array& state, int64_t radix, int sign) const {
    const int batch = state.rank() - 2;
    const int64_t rest = state.shape[batch].offset() / radix;
    const Dim& done = state.shape.back();
    const Dim product = Dim(axis(0)) * axis(1);
    // [..., radix, rest, done] becomes [..., rest, done, radix].
    Array next =
        contract(op_, reshape(builder_, state, with_last(state.shape, {radix, rest, done}, 2)),
                 roots({radix, radix}, product, radix, sign), {{}, {}, {batch}, {0}}, element_);
    if (rest > 1)
      next = times(next, roots({rest, radix}, product, radix * rest, sign), {batch, batch + 2});
    next = transpose(builder_, next, join(axis_range(0, batch + 1), {batch + 2, batch + 1}));
    return reshape(builder_, next, with_last(state.shape, {rest, done * radix}, 2));
  }

  // 2 j k = j^2 + k^2 - (k - j)^2 makes the transform a convolution, of any length that is enough.
  Array bluestein(const Array& x, int64_t n, int sign) const {
    const int last = x.rank() - 1;
    const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
    const Array chirp = roots({n}, Dim(axis(0)) * axis(0), 2 * n, sign);
    const Array signal =
        pad(builder_, times(x, chirp, {last}), zeros(builder_, element_, {}),
            with_last(x.shape, {length}), {Index(x.rank(), 0), Index(x.rank(), 1)});
    const Dim distance = min(axis(0), length - axis(0));
    const Complex filter(builder_,
                         transform(roots({length}, distance * distance, 2 * n, -sign), -1));
    const double scale = 1 / static_cast<double>(length);
    const Array spectrum =
        times(transform(signal, -1), Complex(filter.re * scale, filter.im * scale).array(), {last});
    return times(view(builder_, transform(spectrum, 1), x.shape, identity_map(x.rank())), chirp,
                 {last});
  }

  const Op& op_;
  Builder& builder_;
  Element element_;
};

// The spectrum of n real numbers, from its first half.
Array mirror(Builder& builder, const Array& half, int64_t n) {
  const int last = half.rank() - 1;
  const Dim missing = n - half.shape[last];
  if (missing == 0) return half;
  IndexMap backward = identity_map(half.rank());
  backward[last] = missing - backward[last];
  const Array rest =
      conjugate(Complex(builder, view(builder, half, with_last(half.shape, {missing}), backward)))
          .array();
  return make_array(builder, {builder.concatenate({half.parts[0], rest.parts[0]}, last),
                              builder.concatenate({half.parts[1], rest.parts[1]}, last)});
}

Arrays fft(Op& op) {
  enum Kind : uint8_t { kForward, kInverse, kFromReal, kToReal };
  const int kind = op.attributes.choice("fft_type", {"FFT", "IFFT", "RFFT", "IRFFT"});
  const std::vector<int64_t> lengths = op.attributes.integers("fft_length");
  Array x = op.operands[0];
  const int count = static_cast<int>(lengths.size());
  op.require(count >= 1 && count <= std::min(3, x.rank()),
             "transforms {} dimensions of {}; expected 1 to 3 that it has", count, x);
  op.require(kind == kFromReal ? x.element == kF32 || x.element == kF64 : x.element.is(kComplex),
             "takes {}; expected {} elements", x, kind == kFromReal ? "f32 or f64" : "complex");
  double volume = 1;
  for (const int64_t length : lengths) {
    op.require(length >= 0 && length < kLongest, "has the length {}; expected one in [0, 2^31)",
               length);
    volume *= static_cast<double>(length);
  }
  const int64_t n = lengths.back();
  const int64_t half = n == 0 ? 0 : n / 2 + 1;
  const Shape whole = with_last(x.shape, Shape(lengths.begin(), lengths.end()), count);
  x = op.conform(x, kind == kToReal ? with_last(whole, {half}) : whole, "its operand");
  x = convert(op, x, x.element.part() == kF32 ? kComplex64 : kComplex128);

  Builder& builder = op.builder;
  const Fourier fourier(op, x.element);
  const int sign = kind == kForward || kind == kFromReal ? -1 : 1;
  const int last = x.rank() - 1;
  if (kind != kToReal) x = fourier.transform(x, sign);
  if (kind == kFromReal) x = view(builder, x, with_last(whole, {half}), identity_map(x.rank()));
  for (int along = x.rank() - count; along < last; ++along) {
    Axes exchange = axis_range(0, x.rank());
    std::swap(exchange[along], exchange[last]);
    x = transpose(builder, fourier.transform(transpose(builder, x, exchange), sign), exchange);
  }
  if (kind == kToReal)
    x = make_array(builder, {fourier.transform(mirror(builder, x, n), sign).parts[0]});
  if (sign < 0) return {x};
  return {
      map_parts(builder, x, [&](Value part) { return (Expr(builder, part) / volume).value(); })};
}

constexpr OpDefinition kFftOps[] = {{"stablehlo.fft", fft, 1}};

}  // namespace

OpFamily fft_ops() { return kFftOps; }

}  // namespace tenon::stablehlo
