#include "lower/butterfly.h"

#include <numeric>
#include <optional>
#include <vector>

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
void prime_butterfly(const std::vector<Complex>& z,
                     const std::function<void(int64_t, Complex)>& write) {
  const int64_t n = std::ssize(z);
  if (n == 2) {
    write(0, z[0] + z[1]);
    return write(1, z[0] - z[1]);
  }
  const auto add_multiple = [](std::optional<Complex>& total, Complex x, double factor) {
    total = total ? Complex{multiply_add(x.re, factor, total->re),
                            multiply_add(x.im, factor, total->im)}
                  : Complex{x.re * factor, x.im * factor};
  };
  std::vector<Complex> sums, differences;
  Complex sum = z[0];
  for (int64_t j = 1; 2 * j < n; ++j) {
    sums.push_back(z[j] + z[n - j]);
    differences.push_back(z[j] - z[n - j]);
    sum = sum + sums.back();
  }
  write(0, sum);
  for (int64_t k = 1; 2 * k < n; ++k) {
    std::optional<Complex> even = z[0], odd;
    for (int64_t j = 1; 2 * j < n; ++j) {
      const std::complex<double> root = graph::root_of_unity(j * k, n);
      add_multiple(even, sums[j - 1], root.real());
      add_multiple(odd, differences[j - 1], root.imag());
    }
    write(k, *even + odd.value().times_i());
    write(n - k, *even - odd.value().times_i());
  }
}

}  // namespace

// q transforms of length p, and then p of length q. If those are coprime, Good's order of the
// elements needs no twiddles between them.
void butterfly(int64_t n, const std::function<Complex(int64_t)>& read,
               const std::function<void(int64_t, Complex)>& write) {
  int64_t q = 2;
  while (q < n && n % q != 0) ++q;
  if (q >= n) {
    std::vector<Complex> z;
    for (int64_t j = 0; j < n; ++j) z.push_back(read(j));
    return prime_butterfly(z, write);
  }
  const int64_t p = n / q;
  const bool are_coprime = std::gcd(p, q) == 1;
  std::vector<std::vector<Complex>> rows(p);
  for (int64_t j = 0; j < q; ++j) {
    butterfly(
        p, [&](int64_t i) { return read((i * q + j * (are_coprime ? p : 1)) % n); },
        [&](int64_t i, Complex z) {
          rows[i].push_back(times_root(z, are_coprime ? 0 : i * j, n));
        });
  }
  for (int64_t i = 0; i < p; ++i) {
    prime_butterfly(rows[i], [&](int64_t j, Complex z) {
      int64_t k = are_coprime ? i : i + j * p;
      while (are_coprime && k % q != j) k += p;
      write(k, z);
    });
  }
}

}  // namespace tenon::lower
