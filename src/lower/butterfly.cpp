#include "lower/butterfly.h"

#include <numeric>

#include "graph/fourier.h"

namespace tenon::lower {
namespace {

Complex times_root(Complex z, int64_t steps, int64_t period) {
  if (4 * steps % period == 0) {
    for (int64_t turns = 4 * steps / period; turns % 4 != 0; ++turns) z = z.times_i();
    return z;
  }
  const std::complex<double> root = graph::root_of_unity(steps, period);
  return z * Complex{z.re.like(root.real()), z.re.like(root.imag())};
}

// Opposite roots share their cosines and sines, which leaves a quarter of the multiplications.
std::vector<Complex> prime_butterfly(const std::vector<Complex>& z) {
  const int64_t n = std::ssize(z);
  if (n == 2) return {z[0] + z[1], z[0] - z[1]};
  const auto add_multiple = [](std::optional<Complex>& total, Complex x, double factor) {
    total = total ? Complex{multiply_add(x.re, factor, total->re),
                            multiply_add(x.im, factor, total->im)}
                  : Complex{x.re * factor, x.im * factor};
  };
  std::vector<Complex> sums, differences, spectrum = z;
  for (int64_t j = 1; 2 * j < n; ++j) {
    sums.push_back(z[j] + z[n - j]);
    differences.push_back(z[j] - z[n - j]);
    spectrum[0] = spectrum[0] + sums.back();
  }
  for (int64_t k = 1; 2 * k < n; ++k) {
    std::optional<Complex> even = z[0], odd;
    for (int64_t j = 1; 2 * j < n; ++j) {
      const std::complex<double> root = graph::root_of_unity(j * k, n);
      add_multiple(even, sums[j - 1], root.real());
      add_multiple(odd, differences[j - 1], root.imag());
    }
    spectrum[k] = *even + odd.value().times_i();
    spectrum[n - k] = *even - odd.value().times_i();
  }
  return spectrum;
}

}  // namespace

// q transforms of length p, and then p of length q. If those are coprime, Good's order of the
// elements needs no twiddles between them.
std::vector<Complex> butterfly(const std::vector<Complex>& z) {
  const int64_t n = std::ssize(z);
  int64_t p = 2;
  while (p < n && n % p != 0) ++p;
  if (p >= n) return prime_butterfly(z);
  const int64_t q = n / p;
  const bool are_coprime = std::gcd(p, q) == 1;

  std::vector<std::vector<Complex>> rows(p);
  for (int64_t j = 0; j < q; ++j) {
    std::vector<Complex> column;
    for (int64_t i = 0; i < p; ++i) column.push_back(z[(i * q + j * (are_coprime ? p : 1)) % n]);
    column = butterfly(column);
    for (int64_t i = 0; i < p; ++i)
      rows[i].push_back(times_root(column[i], are_coprime ? 0 : i * j, n));
  }
  for (std::vector<Complex>& row : rows) row = butterfly(row);
  std::vector<Complex> spectrum;
  for (int64_t k = 0; k < n; ++k) spectrum.push_back(rows[k % p][are_coprime ? k % q : k / p]);
  return spectrum;
}

}  // namespace tenon::lower
