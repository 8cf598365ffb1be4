#include "import/common/fft.h"

#include <bit>
#include <numbers>

#include "graph/indexing.h"
#include "import/common/control_flow.h"
#include "import/common/creation.h"
#include "import/common/indexing.h"
#include "import/common/products.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

// A pass costs its radix in multiplications for each element, but reads memory only once.
constexpr int64_t kBestRadix = 32;
constexpr int64_t kSmallestGoodRadix = 8;
// A larger prime costs more as one pass than as three transforms of a power of two.
constexpr int64_t kLargestRadix = 256;
// One product with the whole matrix is quadratic in time and memory, but is quickest for many short
// rows. Past this length, the matrix is too large however many there are.
constexpr int64_t kLongestProduct = 4096;
// In the time of one multiplication of a large product: to make an entry of the matrix, to take a
// number through a pass besides its multiplications, and to take it through a symbolic transform.
constexpr double kEntryCost = 100;
constexpr double kPassCost = 150;
constexpr double kLoopCost = 15000;

// Radices whose product is n, and at most `best` if they can be. None if n has a large prime
// factor.
std::optional<std::vector<int64_t>> factorize(int64_t n, int64_t best) {
  std::vector<int64_t> radices;
  while (n > 1) {
    int64_t radix = best;
    while (n % radix != 0) --radix;
    for (int64_t prime = best; radix == 1; ++prime) {
      if (prime > kLargestRadix) return std::nullopt;
      if (n % prime == 0) radix = prime;
    }
    radices.push_back(radix);
    n /= radix;
  }
  return radices;
}

// As few as can be, and if possible none so small that its pass fills no vector.
std::optional<std::vector<int64_t>> radices_of(int64_t n) {
  auto radices = factorize(n, kBestRadix);
  if (!radices || radices->empty()) return radices;
  for (int64_t best = kBestRadix - 1; best > 1 && radices->back() < kSmallestGoodRadix; --best) {
    if (auto other = factorize(n, best); other && other->size() <= radices->size()) radices = other;
  }
  return radices;
}

int64_t convolution_length(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
}

// Of one row.
double cost_of_passes(int64_t n) {
  const auto radices = radices_of(n);
  if (!radices) return 2 * cost_of_passes(convolution_length(n));
  double cost = 0;
  for (const int64_t radix : *radices) cost += kPassCost + 4 * static_cast<double>(radix);
  return cost * static_cast<double>(n);
}

// The functions below work along the last axis. `sign` is that of the exponent: -1 is forward.

bool is_one_product_quicker(const Exprs& parts, int64_t n, int64_t kept, double cost_of_row) {
  const Shape shape = parts[0].shape();
  const double rows = graph::estimate_count({shape.begin(), shape.end() - 1});
  const auto entries = static_cast<double>(std::min(shape.back().constant().value_or(n), n) * kept);
  const double cost = entries * (kEntryCost + 2 * rows * static_cast<double>(parts.size()));
  return n <= kLongestProduct && cost < rows * cost_of_row;
}

// Cuts the axis, or pads it with zeros.
Exprs resized(const Facts& facts, Exprs parts, const Dim& size) {
  for (Expr& x : parts) {
    const Shape shape = replaced(x.shape(), x.rank() - 1, size);
    x = facts.proves_at_most(size, x.shape().back()) ? crop(x, shape) : pad(x, 0, shape);
  }
  return parts;
}

Complex as_complex(const Exprs& parts) {
  const Expr re = parts[0];
  return {re, parts.size() == 2 ? parts[1] : full(re.builder(), re.shape(), 0, re.element())};
}

Complex times(Complex z, Complex factors, const Axes& axes) {
  return z * factors.map([&](Expr part) { return broadcast(part, z.re.shape(), axes); });
}

// exp(sign * 2 pi i * steps / period)
Complex roots(Expr steps, Expr period, int sign, ElementType element) {
  period = steps.like(period);
  const Expr reduced = steps % period;
  const Expr nearest = select(reduced > period / 2, reduced - period, reduced);
  const Expr angle = nearest.to(kF64) * (sign * 2 * std::numbers::pi / period.to(kF64));
  return Complex(cos(angle), sin(angle)).to(element);
}

// Contracts an axis with the transform's matrix. The first `kept` frequencies are a new last axis.
Complex by_matrix(const Exprs& parts, int along, const Dim& n, const Dim& kept, int sign) {
  const Expr x = parts[0];
  const Expr steps = iota(x.builder(), {x.size(along), kept}, Dim(axis(0)) * axis(1));
  const Expr period = number(steps, n), entries = steps % period;
  const Complex matrix =
      roots(iota(x.builder(), {n}, axis(0)), period, sign, x.element()).map([&](Expr table) {
        return take(table, 0, entries);
      });
  const auto contract = [&](Expr a, Expr b) { return dot(a, b, {{}, {}, {along}, {0}}); };
  if (parts.size() == 2) return complex_product(Complex(parts), matrix, contract);
  return {contract(x, matrix.re), contract(x, matrix.im)};
}

// In Stockham's order: between passes, the axis is [positions that remain, frequencies so far].
Complex by_passes(Exprs parts, const std::vector<int64_t>& radices, int sign) {
  const Expr x = parts[0];
  const int last = x.rank() - 1;
  int64_t rest = x.size(last).offset(), done = 1;
  for (const int64_t radix : radices) {
    rest /= radix;
    for (Expr& part : parts)
      part = reshape(part, join(erased(x.shape(), last), {radix, rest, done}));
    Complex next = by_matrix(parts, last, radix, radix, sign);  // [..., rest, done, radix]
    const Expr steps = iota(x.builder(), {rest, radix}, Dim(axis(0)) * axis(1));
    if (rest > 1)
      next = times(next, roots(steps, radix * rest, sign, x.element()), {last, last + 2});
    parts = next.map([&](Expr part) { return swap_axes(part, last + 1, last + 2); }).parts();
    done *= radix;
  }
  return as_complex(parts).map([&](Expr part) { return reshape(part, x.shape()); });
}

// The same at radix 2, as a loop, for the first `length` elements: a power of two that is data.
Complex by_loop(Complex z, Expr length, int sign) {
  const int last = z.re.rank() - 1;
  const Expr j = iota(z.re.builder(), {z.re.size(last)}, axis(0));
  const Complex table = roots(j, length, sign, z.re.element());
  const auto at = [](Complex from, Expr positions) {
    return from.map([&](Expr part) { return take(part, part.rank() - 1, positions); });
  };
  const auto goes_on = [&](Expr pass, const Exprs&) { return (1 << pass) < length; };
  return Complex(iterate(j.builder(), z.parts(), goes_on, [&](Expr pass, const Exprs& parts) {
    const Expr done = 1 << pass, first = ((j >> 1) & -done) | (j & (done - 1));
    const Complex twiddles = at(table, (j & (2 * done - 1)) * (length >> (pass + 1)));
    const Complex state(parts);
    return (at(state, first) + times(at(state, first + (length >> 1)), twiddles, {last})).parts();
  }));
}

// Bluestein's: 2 j k = j^2 + k^2 - (k - j)^2 makes the transform a convolution, of any length that
// is enough. That is a power of two, which is not a Dim if n is symbolic, but is below 4 n.
Complex by_convolution(const Facts& facts, Complex z, int sign) {
  const int last = z.re.rank() - 1;
  const Dim n = z.re.size(last);
  const Dim capacity = n.is_constant() ? convolution_length(n.offset()) : 4 * n;
  const Expr j = iota(z.re.builder(), {capacity}, axis(0));
  const Expr length = n.is_constant()
                          ? number(j, capacity)
                          : 1 << (64 - Expr::apply(ScalarOp::LeadingZeros, {number(j, 2 * n - 2)}));
  const auto transform = [&](Complex x, int way) {
    return n.is_constant() ? by_passes(x.parts(), *radices_of(capacity.offset()), way)
                           : by_loop(x, length, way);
  };
  const auto chirp_at = [&](Expr position) {
    return roots(position * position, number(j, 2 * n), sign, z.re.element());
  };
  const Complex chirp = chirp_at(crop(j, {n}));
  const Complex signal(resized(facts, times(z, chirp, {last}).parts(), capacity));
  const Complex filter =
      transform(conjugate(chirp_at(minimum(j, length - j))), -1).map([&](Expr part) {
        return part / length.to(part.element());
      });
  const Complex convolved = transform(times(transform(signal, -1), filter, {last}), 1);
  return times(Complex(resized(facts, convolved.parts(), n)), chirp, {last});
}

// The first `kept` frequencies, by whichever way is quickest.
Exprs spectrum(const Facts& facts, const Exprs& parts, const Dim& n, const Dim& kept, int sign) {
  const int last = parts[0].rank() - 1;
  // For lengths up to `longest`. Stating that keeps the plan of memory small.
  const auto in_one_product = [&](int64_t longest) {
    const auto limited = [&](const Dim& size) { return facts.simplify(min(size, longest)); };
    const Exprs used = resized(facts, parts, limited(min(parts[0].size(last), n)));
    return resized(facts, by_matrix(used, last, limited(n), limited(kept), sign).parts(), kept);
  };
  const auto in_passes = [&] {
    const Exprs whole = resized(facts, parts, n);
    const auto radices = n.is_constant() ? radices_of(n.offset()) : std::nullopt;
    const Complex all =
        radices ? by_passes(whole, *radices, sign) : by_convolution(facts, as_complex(whole), sign);
    return resized(facts, all.parts(), kept);
  };
  if (const std::optional<int64_t> length = n.constant()) {
    const bool is_short =
        is_one_product_quicker(parts, *length, kept.offset(), cost_of_passes(*length));
    return is_short ? in_one_product(*length) : in_passes();
  }
  int64_t longest = kLongestProduct;
  while (longest > 1 && !is_one_product_quicker(parts, longest, kept == n ? longest : longest / 2,
                                                kLoopCost * static_cast<double>(longest)))
    longest /= 2;
  return branch(iota(parts[0].builder(), {}, n) <= longest,
                [&](bool is_short) { return is_short ? in_one_product(longest) : in_passes(); });
}

Complex along_axis(const Facts& facts, Exprs parts, int along, const Dim& n, const Dim& kept,
                   int sign) {
  const auto swapped = [&](Expr part) { return swap_axes(part, along, part.rank() - 1); };
  for (Expr& part : parts) part = swapped(part);
  return Complex(spectrum(facts, parts, n, kept, sign)).map(swapped);
}

}  // namespace

Complex fft(const Facts& facts, const Exprs& parts, int along, const Dim& n) {
  return along_axis(facts, parts, along, n, n, -1);
}

Complex ifft(const Facts& facts, const Exprs& parts, int along, const Dim& n) {
  return along_axis(facts, parts, along, n, n, 1);
}

Dim half_spectrum_size(const Dim& n) { return n == 0 ? 0 : floor_div(n, 2) + 1; }

Complex rfft(const Facts& facts, Expr x, int along, const Dim& n) {
  Complex half = along_axis(facts, {x}, along, n, half_spectrum_size(n), -1);
  // The middle of the spectrum is real. Rounding would give its phase a sign at random.
  const Expr is_middle = iota(x.builder(), half.im.shape(), 2 * Dim(axis(along)) - n) == 0;
  half.im = select(is_middle, 0, half.im);
  return half;
}

Expr irfft(const Facts& facts, Complex half, int along, const Dim& n) {
  half = half.map(
      [&](Expr x) { return pad(x, 0, replaced(x.shape(), along, half_spectrum_size(n))); });
  const Dim missing = n - half_spectrum_size(n);
  if (missing == 0) return ifft(facts, half.parts(), along, n).re;
  const Complex rest =
      conjugate(half.map([&](Expr x) { return slice(x, along, missing, missing, -1); }));
  const Exprs whole = {concatenate({half.re, rest.re}, along),
                       concatenate({half.im, rest.im}, along)};
  return ifft(facts, whole, along, n).re;
}

}  // namespace tenon::importing
