#include "import/common/fft.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "graph/fourier.h"
#include "graph/indexing.h"
#include "import/common/control_flow.h"
#include "import/common/creation.h"
#include "import/common/indexing.h"
#include "import/common/products.h"
#include "import/common/views.h"

// All but the last functions here work on [a, n, b], along the middle axis.
namespace tenon::importing {
namespace {

using graph::Fourier;

// A kernel keeps a transform for each lane in the second-level cache.
constexpr int64_t kLongestKernel = 4096;
// Past this, a prime with too few rows for the lanes is quicker as a convolution, which fills them.
constexpr int64_t kLongestScalarPrime = 100;
// The lanes that lengths and batches should fill.
constexpr int64_t kLikelyLanes = 8;
// A table of roots with more entries is made in each call, and not stored in the module.
constexpr int64_t kLargestTable = 1 << 16;
// Twiddles past this many are each the product of a coarse and a fine one, from two small tables.
constexpr int64_t kMostPlainTwiddles = 1 << 14;
constexpr int64_t kFineTwiddles = 32;
// The factors of a convolution's length, whose butterflies are cheap.
constexpr int64_t kLargestCheapPrime = 5;

// Of a symbolic length. One product with the whole matrix is quadratic in time and memory, but is
// quickest for many short rows. Past this length, the matrix is too large however many there are.
constexpr int64_t kLongestProduct = 4096;
// In the time of one multiplication of a large product: to make an entry of the matrix, and to take
// a number through the loops of a symbolic transform.
constexpr double kEntryCost = 100;
constexpr double kLoopCost = 15000;

// Cuts the axis, or pads it with zeros.
Exprs resized(const Facts& facts, Exprs parts, const Dim& size) {
  for (Expr& x : parts) {
    const Shape shape = replaced(x.shape(), 1, size);
    x = facts.proves_at_most(size, x.size(1)) ? crop(x, shape) : pad(x, 0, shape);
  }
  return parts;
}

Exprs reshaped(Exprs parts, const Shape& shape) {
  for (Expr& x : parts) x = reshape(x, shape);
  return parts;
}

Complex as_complex(const Exprs& parts) {
  const Expr re = parts[0];
  return {re, parts.size() == 2 ? parts[1] : full(re.builder(), re.shape(), 0, re.element())};
}

Complex times(Complex z, Complex factors, const Axes& axes = {1}) {
  return z * factors.map([&](Expr part) { return broadcast(part, z.re.shape(), axes); });
}

bool is_inverse(Fourier::Kind kind) { return kind == Fourier::Inverse || kind == Fourier::ToReal; }

// Roots are those of the forward transform until they come here.
Complex directed(Complex roots, Fourier::Kind kind) {
  return is_inverse(kind) ? conjugate(roots) : roots;
}

// exp(-2 pi i * steps / period)
Complex roots(Expr steps, Expr period, ElementType element) {
  period = steps.like(period);
  const Expr reduced = steps % period;
  const Expr nearest = select(reduced > period / 2, reduced - period, reduced);
  const Expr angle = nearest.to(kF64) * (-2 * std::numbers::pi / period.to(kF64));
  return Complex(cos(angle), sin(angle)).to(element);
}

// The same, where the steps are the product of two functions of the position.
Complex table_of_roots(Expr like, const Shape& shape, const Dim& first, const Dim& second,
                       const Dim& period) {
  Builder& builder = like.builder();
  const int64_t count = element_count(shape).constant().value_or(INT64_MAX);
  if (count > kLargestTable || !period.is_constant()) {
    const Expr all = iota(builder, shape, first) * iota(builder, shape, second);
    return roots(all, number(all, period), like.element());
  }
  Tensor re(like.element(), *static_shape(shape)), im = re;
  const int64_t columns = shape.back().offset();
  for (int64_t i = 0; i < count; ++i) {
    const auto position = [&](Symbol along) {
      return along.index + 1 == shape.size() ? i % columns : i / columns;
    };
    const std::complex<double> root =
        graph::root_of_unity(first.evaluate(position) * second.evaluate(position), period.offset());
    re.set(i, Scalar::from_double(like.element(), root.real()));
    im.set(i, Scalar::from_double(like.element(), root.imag()));
  }
  return {like.with(builder.constant(std::move(re))), like.with(builder.constant(std::move(im)))};
}

// The whole spectrum of a real signal, from its first half.
Complex mirrored(Complex half, const Dim& n) {
  const Dim missing = n - half_spectrum_size(n);
  if (missing == 0) return half;
  const Complex rest =
      conjugate(half.map([&](Expr x) { return slice(x, 1, missing, missing, -1); }));
  return {concatenate({half.re, rest.re}, 1), concatenate({half.im, rest.im}, 1)};
}

// Takes and gives what a Fourier op does, but as parts, and at any length.
Exprs transform(const Facts& facts, Fourier::Kind kind, const Exprs& parts, const Dim& n);

Exprs in_one_kernel(Fourier::Kind kind, const Exprs& parts, int64_t n) {
  const Exprs operands = join(parts, table_of_roots(parts[0], {n}, axis(0), 1, n).parts());
  const Expr made = parts[0].with(
      parts[0].builder().append(Fourier{kind}, values_of(operands),
                                graph::result_types(Fourier{kind}, types_of(operands)))[0]);
  return kind == Fourier::ToReal ? Exprs{made}
                                 : Exprs{index_along(made, 3, 0), index_along(made, 3, 1)};
}

// Root i * j of n, for each (i, j) of the shape.
Complex twiddles(Expr like, int64_t rows, int64_t columns, int64_t n) {
  const Dim i = axis(0), j = axis(1);
  if (rows * columns <= kMostPlainTwiddles) return table_of_roots(like, {rows, columns}, i, j, n);
  const auto spread = [&](int64_t count, int64_t step, const Dim& column) {
    return table_of_roots(like, {rows, count}, i, j * step, n).map([&](Expr table) {
      return view(table, {rows, columns}, {i, column});
    });
  };
  return spread((columns - 1) / kFineTwiddles + 1, kFineTwiddles, floor_div(j, kFineTwiddles)) *
         spread(kFineTwiddles, 1, mod(j, kFineTwiddles));
}

// The length p of the first of two steps, whose product is n, or 1 if there is none. Each step has
// the other's positions in its lanes. It is even if the step is real.
int64_t first_step_of(int64_t n, bool is_real) {
  const auto cost = [&](int64_t p) {
    const int64_t q = n / p, spectrum = is_real ? p / 2 + 1 : p;
    const auto waste = [](int64_t size) {
      return std::ceil(static_cast<double>(size) / kLikelyLanes) * kLikelyLanes /
             static_cast<double>(size);
    };
    const double imbalance =
        std::abs(std::log(static_cast<double>(spectrum) / static_cast<double>(q)));
    return q > kLongestKernel ? INFINITY : waste(q) + waste(spectrum) + imbalance / kLikelyLanes;
  };
  int64_t best = 1;
  for (int64_t q = 2; q <= std::min(n / 2, kLongestKernel); ++q) {
    if (n % (is_real ? 2 * q : q) == 0 && (best == 1 || cost(n / q) < cost(best))) best = n / q;
  }
  return best;
}

// Transforms [a, p, q, b] along p, twiddles it, and transforms that along q, to [a, q, p, b]. With
// real steps, only half of the axis that is real elsewhere is there.
Exprs in_two_steps(const Facts& facts, std::array<Fourier::Kind, 2> kinds, Exprs parts, int64_t p,
                   int64_t q) {
  const Dim a = parts[0].size(0), columns = parts[0].size(2), b = parts[0].size(3);
  parts = transform(facts, kinds[0], reshaped(parts, {a, p, columns * b}), p);
  const Dim rows = parts[0].size(1);
  const Complex turns =
      directed(twiddles(parts[0], rows.offset(), columns.offset(), p * q), kinds[0]);
  const Complex turned = times(Complex(reshaped(parts, {a, rows, columns, b})), turns, {1, 2});
  const auto swapped = [](Exprs all) {
    for (Expr& x : all) x = swap_axes(x, 1, 2);
    return all;
  };
  // With the first step's results in its lanes, the second writes its own in order.
  parts = b == 1
              ? transform(facts, kinds[1], reshaped(swapped(turned.parts()), {a, columns, rows}), q)
              : transform(facts, kinds[1], reshaped(turned.parts(), {a * rows, columns, b}), q);
  const Dim made = parts[0].size(1);
  return b == 1 ? reshaped(parts, {a, made, rows, 1})
                : swapped(reshaped(parts, {a, rows, made, b}));
}

Exprs by_factors(const Facts& facts, Fourier::Kind kind, const Exprs& parts, int64_t p, int64_t q) {
  const Dim a = parts[0].size(0), b = parts[0].size(2);
  const int64_t n = p * q, kept = p / 2 + 1;
  if (kind == Fourier::ToReal) {
    const Complex needed =
        Complex(reshaped(mirrored(Complex(parts), n).parts(), {a, q, p, b})).map([&](Expr x) {
          return slice(x, 2, 0, kept);
        });
    return reshaped(in_two_steps(facts, {Fourier::Inverse, kind}, needed.parts(), q, p), {a, n, b});
  }
  const Fourier::Kind second = kind == Fourier::FromReal ? Fourier::Forward : kind;
  const Exprs made = in_two_steps(facts, {kind, second}, reshaped(parts, {a, p, q, b}), p, q);
  if (kind != Fourier::FromReal) return reshaped(made, {a, n, b});
  // The frequencies that the first step left out are conjugates of those in the other half.
  const int64_t rows = q / 2 + 1;
  const Complex own = Complex(made).map([&](Expr x) { return slice(x, 1, 0, rows); });
  const Complex rest = conjugate(Complex(made).map(
      [&](Expr x) { return slice(slice(x, 1, q - 1, rows, -1), 2, p - kept, p - kept, -1); }));
  const Exprs all = {concatenate({own.re, rest.re}, 2), concatenate({own.im, rest.im}, 2)};
  return resized(facts, reshaped(all, {a, rows * p, b}), half_spectrum_size(n));
}

// At radix 2, as a loop, for the first `length` elements: a power of two that is data.
Complex by_loop(Complex z, Expr length, Fourier::Kind kind) {
  const Expr j = iota(z.re.builder(), {z.re.size(1)}, axis(0));
  const Complex table = directed(roots(j, length, z.re.element()), kind);
  const auto at = [](Complex from, int along, Expr positions) {
    return from.map([&](Expr part) { return take(part, along, positions); });
  };
  const auto goes_on = [&](Expr pass, const Exprs&) { return (1 << pass) < length; };
  return Complex(iterate(j.builder(), z.parts(), goes_on, [&](Expr pass, const Exprs& parts) {
    const Expr done = 1 << pass, first = ((j >> 1) & -done) | (j & (done - 1));
    const Complex turns = at(table, 0, (j & (2 * done - 1)) * (length >> (pass + 1)));
    const Complex state(parts);
    return (at(state, 1, first) + times(at(state, 1, first + (length >> 1)), turns)).parts();
  }));
}

// A length whose steps fill their lanes.
int64_t convolution_length(int64_t least) {
  const int64_t unit = least > kLongestKernel ? kLikelyLanes * kLikelyLanes : kLikelyLanes;
  int64_t units = (least - 1) / unit + 1;
  while (!graph::is_smooth(units, kLargestCheapPrime)) ++units;
  return units * unit;
}

// The first `kept` frequencies, by Bluestein's method: 2 j k = j^2 + k^2 - (k - j)^2 makes them a
// convolution, of any length that holds each k - j. If n is symbolic that is a power of two, which
// is not a Dim, but is below 4 n.
Complex by_convolution(const Facts& facts, Fourier::Kind kind, Complex z, const Dim& kept) {
  const Dim n = z.re.size(1), lags = n + kept - 1;
  const Dim capacity = n.is_constant() ? convolution_length(lags.offset()) : 4 * n;
  const Expr least = iota(z.re.builder(), {}, n.is_constant() ? capacity : lags);
  const Expr length =
      n.is_constant() ? least : 1 << (64 - Expr::apply(ScalarOp::LeadingZeros, {least - 1}));
  const auto transformed = [&](Complex x, Fourier::Kind way) {
    return n.is_constant() ? Complex(transform(facts, way, x.parts(), capacity))
                           : by_loop(x, length, way);
  };
  const auto chirp = [&](const Dim& first, const Dim& count) {
    const Dim position = first + axis(0);
    return directed(table_of_roots(z.re, {count}, position, position, 2 * n), kind);
  };
  const Complex taps = conjugate(chirp(1 - n, lags)).map([&](Expr part) {
    return pad(reshape(part / length.to(part.element()), {1, lags, 1}), 0, {1, capacity, 1});
  });
  const Complex filter = transformed(taps, Fourier::Forward).map(ravel);
  const Complex signal(resized(facts, times(z, chirp(0, n)).parts(), capacity));
  const Complex convolved =
      transformed(times(transformed(signal, Fourier::Forward), filter), Fourier::Inverse);
  return times(convolved.map([&](Expr part) { return slice(part, 1, n - 1, kept); }),
               chirp(0, kept));
}

// The first `kept` frequencies, as a product with the transform's matrix.
Complex by_matrix(Fourier::Kind kind, const Exprs& parts, const Dim& n, const Dim& kept) {
  const Expr x = parts[0];
  const Expr steps = iota(x.builder(), {x.size(1), kept}, Dim(axis(0)) * axis(1));
  const Expr entries = steps % number(steps, n);
  const Complex matrix = directed(table_of_roots(x, {n}, axis(0), 1, n), kind).map([&](Expr table) {
    return take(table, 0, entries);
  });
  const auto contract = [&](Expr a, Expr b) {
    return swap_axes(dot(a, b, {{}, {}, {1}, {0}}), 1, 2);
  };
  if (parts.size() == 2) return complex_product(Complex(parts), matrix, contract);
  return {contract(x, matrix.re), contract(x, matrix.im)};
}

// A product if the length turns out to be short, and otherwise a convolution.
Exprs of_symbolic_length(const Facts& facts, Fourier::Kind kind, const Exprs& parts, const Dim& n) {
  const Dim kept = kind == Fourier::FromReal ? half_spectrum_size(n) : n;
  const double rows = graph::estimate(parts[0].size(0) * parts[0].size(2));
  const double cost_of_entry =
      (kEntryCost + 2 * rows * static_cast<double>(parts.size())) / (kept == n ? 1 : 2);
  int64_t longest = kLongestProduct;
  while (longest > 1 && static_cast<double>(longest) * cost_of_entry >= rows * kLoopCost)
    longest /= 2;
  // Stating the limit keeps the plan of memory small.
  const auto limited = [&](const Dim& size) { return facts.simplify(min(size, longest)); };
  return branch(iota(parts[0].builder(), {}, n) <= longest, [&](bool is_short) {
    const Complex all =
        is_short ? by_matrix(kind, resized(facts, parts, limited(n)), limited(n), limited(kept))
                 : by_convolution(facts, kind, as_complex(parts), kept);
    return resized(facts, all.parts(), kept);
  });
}

// The length of the first of two steps, 1 if one kernel will do, and nothing if neither will.
std::optional<int64_t> first_step_for(Fourier::Kind kind, const Shape& shape, const Dim& n) {
  const bool is_real = kind >= Fourier::FromReal;
  const int64_t length = n.constant().value_or(0);
  if (!graph::is_smooth(length) || (is_real && length % 2 != 0)) return std::nullopt;
  const double rows = graph::estimate(shape[shape[2] == 1 ? 0 : 2]);
  const bool fills_lanes = 2 * rows >= kLikelyLanes || length < kLikelyLanes * kLikelyLanes;
  if (fills_lanes && length / (is_real ? 2 : 1) <= kLongestKernel) return 1;
  const int64_t p = first_step_of(length, is_real);
  return p == 1 && length > kLongestScalarPrime ? std::nullopt : std::optional(p);
}

// Rounding would give the phase of the lowest frequency, or of the highest, a sign at random.
Exprs with_real_ends(const Exprs& half, const Dim& n) {
  const Expr k = iota(half[1].builder(), half[1].shape(), axis(1), position_type(n + 1));
  return {half[0], select((k == 0) | (k == number(k, n) - k), 0, half[1])};
}

Exprs transform(const Facts& facts, Fourier::Kind kind, const Exprs& parts, const Dim& n) {
  const std::optional<int64_t> p = first_step_for(kind, parts[0].shape(), n);
  if (p == 1) return in_one_kernel(kind, parts, n.offset());
  const auto in_several = [&]() -> Exprs {
    if (p) return by_factors(facts, kind, parts, *p, n.offset() / *p);
    if (kind == Fourier::ToReal)
      return {transform(facts, Fourier::Inverse, mirrored(Complex(parts), n).parts(), n)[0]};
    if (!n.is_constant()) return of_symbolic_length(facts, kind, parts, n);
    if (n == 0) return as_complex(parts).parts();
    const Dim kept = kind == Fourier::FromReal ? half_spectrum_size(n) : n;
    if (kind != Fourier::FromReal || !graph::is_smooth(n.offset()))
      return by_convolution(facts, kind, as_complex(parts), kept).parts();
    return resized(facts, transform(facts, Fourier::Forward, as_complex(parts).parts(), n), kept);
  };
  return kind == Fourier::FromReal ? with_real_ends(in_several(), n) : in_several();
}

// The axes after the transformed one go in lanes if they fill them, and otherwise go before it.
Exprs along_axis(const Facts& facts, Fourier::Kind kind, Exprs parts, int along, const Dim& n) {
  const auto count_between = [&](int first, int end) {
    return element_count(pick(parts[0].shape(), axis_range(first, end)));
  };
  const int rank = parts[0].rank();
  const bool moves =
      !n.is_constant() || graph::estimate(count_between(along + 1, rank)) < kLikelyLanes;
  const int at = moves ? rank - 1 : along;
  for (Expr& x : parts) x = move_axis(x, along, at);
  const Shape shape = parts[0].shape();
  parts = reshaped(parts, {count_between(0, at), shape[at], count_between(at + 1, rank)});
  parts = resized(facts, parts, kind == Fourier::ToReal ? half_spectrum_size(n) : n);
  parts = transform(facts, kind, kind == Fourier::FromReal ? parts : as_complex(parts).parts(), n);
  for (Expr& x : parts) x = move_axis(reshape(x, replaced(shape, at, x.size(1))), at, along);
  return parts;
}

}  // namespace

Complex fft(const Facts& facts, const Exprs& parts, int along, const Dim& n) {
  return Complex(along_axis(facts, Fourier::Forward, parts, along, n));
}

Complex ifft(const Facts& facts, const Exprs& parts, int along, const Dim& n) {
  return Complex(along_axis(facts, Fourier::Inverse, parts, along, n));
}

Dim half_spectrum_size(const Dim& n) { return n == 0 ? 0 : floor_div(n, 2) + 1; }

Complex rfft(const Facts& facts, Expr x, int along, const Dim& n) {
  return Complex(along_axis(facts, Fourier::FromReal, {x}, along, n));
}

Expr irfft(const Facts& facts, Complex half, int along, const Dim& n) {
  return along_axis(facts, Fourier::ToReal, half.parts(), along, n)[0];
}

}  // namespace tenon::importing
