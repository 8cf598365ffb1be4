#include <complex>

#include "reference/tensor_ops.h"

namespace tenon::reference {
namespace {

using Complex = std::complex<double>;

// Its error grows as slowly as that of a fast transform.
Complex pairwise_sum(int64_t first, int64_t count, const auto& term) {
  if (count == 1) return term(first);
  return pairwise_sum(first, count / 2, term) +
         pairwise_sum(first + count / 2, count - count / 2, term);
}

}  // namespace

void apply(const graph::Fourier& fourier, const Operation& operation) {
  using enum graph::Fourier::Kind;
  const std::span<const Tensor* const> parts =
      operation.operands.first(operation.operands.size() - 2);
  const auto number = [](std::span<const Tensor* const> from, int64_t at) {
    return Complex(from[0]->at(at).to_double(), from.size() == 2 ? from[1]->at(at).to_double() : 0);
  };
  const int64_t n = operation.operands.back()->size(), given = parts[0]->shape()[1];
  const bool is_inverse = fourier.kind == Inverse || fourier.kind == ToReal;
  std::vector<Complex> roots(n), signal(n);
  for (int64_t j = 0; j < n; ++j)
    roots[j] = number(operation.operands.last(2), is_inverse ? (n - j) % n : j);

  Tensor& result = operation.results[0];
  const auto set = [&](int64_t at, double x) {
    result.set(at, Scalar::from_double(result.element(), x));
  };
  const int64_t kept = result.shape()[1], columns = result.shape()[2];
  for (int64_t row = 0; row < result.shape()[0] * columns; ++row) {
    const int64_t outer = row / columns, column = row % columns;
    for (int64_t j = 0; j < n; ++j) {
      signal[j] =
          j < given ? number(parts, (outer * given + j) * columns + column) : conj(signal[n - j]);
      if (fourier.kind == ToReal && 2 * j % n == 0) signal[j].imag(0);
    }
    for (int64_t k = 0; k < kept; ++k) {
      const Complex sum =
          pairwise_sum(0, n, [&](int64_t j) { return signal[j] * roots[j * k % n]; });
      const int64_t at = (outer * kept + k) * columns + column;
      if (fourier.kind == ToReal) {
        set(at, sum.real());
      } else {
        set(2 * at, sum.real());
        set(2 * at + 1, sum.imag());
      }
    }
  }
}

}  // namespace tenon::reference
