// As in straight-line code, opposite positions share their cosines and sines. Positions and
// frequencies go in Rader's order, as powers of a generator, so that the root for the powers a and
// b is entry a + b of one short table.
#include "lower/looped_butterfly.h"

#include <array>

#include "lower/items_in_lanes.h"
#include "lower/math/running.h"

namespace tenon::lower {
namespace {

// Each has four sums, and twelve leave registers for their factors.
constexpr int kFrequenciesTogether = 3;

// Its powers are all the numbers below the prime.
int64_t generator_of(int64_t prime) {
  for (int64_t candidate = 2;; ++candidate) {
    int64_t order = 1;
    for (int64_t power = candidate; power != 1; power = power * candidate % prime) ++order;
    if (order == prime - 1) return candidate;
  }
}

}  // namespace

LoopedButterfly::LoopedButterfly(Kernel& k, int64_t prime, loops::Type part)
    : k_(k),
      prime_(prime),
      half_(prime / 2),
      powers_(k.scratch("powers", kU32, {prime + kFrequenciesTogether})),
      roots_(k.scratch("roots", part.element, {prime + kFrequenciesTogether, 2})),
      pairs_(k.scratch("pairs", part.element, {half_, 4, part.lanes})) {}

Dim LoopedButterfly::power(const Dim& exponent) const {
  return k_.bind_index(k_.load(powers_, {exponent}), 1, prime_ - 1);
}

void LoopedButterfly::fill_tables(const std::function<Complex(const Dim&)>& root) const {
  const math::Running next(math::Expr(k_, k_.index_value(1, kU32)));
  k_.loop(0, prime_ + kFrequenciesTogether, [&](const Dim& exponent) {
    k_.store(powers_, {exponent}, next.get().value());
    const Complex z = root(power(exponent));
    k_.store(roots_, {exponent, 0}, z.re.value());
    k_.store(roots_, {exponent, 1}, z.im.value());
    next.set(math::compute(ScalarOp::Remainder, next.get() * generator_of(prime_), prime_));
  });
}

void LoopedButterfly::run(const std::function<Complex(const Dim&)>& read,
                          const std::function<void(const Dim&, Complex)>& write) const {
  const Complex first = read(0);
  const math::Running re(first.re), im(first.im);
  k_.loop(0, half_, [&](const Dim& a) {
    const Dim j = power(a);
    const Complex z = read(j), opposite = read(prime_ - j), sum = z + opposite,
                  difference = z - opposite;
    const std::array parts = {sum.re, sum.im, difference.re, difference.im};
    for (size_t part = 0; part < parts.size(); ++part)
      store_lanes(k_, {pairs_, {a, part}}, parts[part].value());
    re.set(re.get() + sum.re);
    im.set(im.get() + sum.im);
  });
  write(0, {re.get(), im.get()});

  k_.loop(0, ceil_div(half_, kFrequenciesTogether), [&](const Dim& tile) {
    const Dim b = tile * kFrequenciesTogether;
    std::array<std::vector<math::Running>, kFrequenciesTogether> sums;
    for (std::vector<math::Running>& parts : sums) {
      for (const math::Expr start : {first.re, first.im, first.re.like(0), first.re.like(0)})
        parts.emplace_back(start);
    }
    k_.loop(0, half_, [&](const Dim& a) {
      for (int part = 0; part < 4; ++part) {
        const math::Expr x(k_, load_lanes(k_, {pairs_, {a, part}}));
        for (int i = 0; i < kFrequenciesTogether; ++i)
          sums[i][part].add_product(x, x.with(k_.load(roots_, {a + b + i, part / 2})));
      }
    });
    for (int i = 0; i < kFrequenciesTogether; ++i) {
      const Complex even = {sums[i][0].get(), sums[i][1].get()},
                    odd = {sums[i][2].get(), sums[i][3].get()};
      const Dim frequency = power(b + i);
      write(frequency, even + odd.times_i());
      write(prime_ - frequency, even - odd.times_i());
    }
  });
}

}  // namespace tenon::lower
