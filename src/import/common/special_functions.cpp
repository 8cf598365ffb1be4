#include "import/common/special_functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tenon::importing {
namespace {

using std::numbers::pi;

// From M. Giles, "Approximating the erfinv function". XLA uses the same, so jax.random.normal draws
// the same numbers here.
constexpr double kErfInvCentre[] = {2.81022636e-08,  3.43273939e-07, -3.5233877e-06,
                                    -4.39150654e-06, 0.00021858087,  -0.00125372503,
                                    -0.00417768164,  0.246640727,    1.50140941};
constexpr double kErfInvTail[] = {-0.000200214257, 0.000100950558, 0.00134934322,
                                  -0.00367342844,  0.00573950773,  -0.0076224613,
                                  0.00943887047,   1.00167406,     2.83297682};

// scripts/fit_series.py prints these, and says what each approximates.
// clang-format off
constexpr double kErfc[] = {
    1.4780833052001707, 1.1166360984836492, 0.32346505219420557, 0.0704679158326389,
    0.01063565987374145, 0.000796441699882449, -6.3077758913477e-05, -2.1310403494242e-05,
    -5.40565243956e-07, 4.33718856324e-07, 3.2472308897e-08, -1.005360836e-08, -9.95521226e-10,
    2.85967888e-10, 2.4999722e-11, -9.541637e-12, -4.21212e-13, 3.39594e-13, -6.431e-15, -1.162e-14,
    1.18e-15, 3.32e-16, -7.8e-17};
constexpr double kErfInv[] = {
    0.8791430141108361, -0.07109514822122298, 0.032433230162582746, 0.02799152118498774,
    0.012249091039609495, 0.003432921303050532, 0.001001604398087911, 0.000566881873994896,
    0.000317921259270276, 0.000116123443884493, 3.6221705479927e-05, 1.7829552464459e-05,
    9.5410151351388e-06, 3.686802226104e-06, 1.33619961971e-06, 6.36691435227e-07,
    3.00571294046e-07, 1.21831061394e-07, 5.0539110126e-08, 2.2452013335e-08, 9.944389856e-09,
    4.338143224e-09, 1.838500489e-09, 7.89690769e-10, 3.54868627e-10, 1.5480496e-10, 6.5876804e-11,
    2.8950064e-11, 1.2756718e-11, 5.551401e-12, 2.423247e-12, 1.05598e-12, 4.63551e-13, 2.0366e-13,
    8.87314e-14, 3.8869e-14, 1.7072e-14, 7.483e-15, 3.282e-15, 1.437e-15, 6.31e-16, 2.77e-16,
    1.22e-16, 5.3e-17, 2.3e-17};
constexpr double kBessel[] = {
    0.4728951502290695, 0.08740559641946942, 0.003697948851831192, -0.022746620068845164,
    -0.021852144275425943, -0.013040768598597572, -0.005464186180796994, -0.001382410202691827,
    5.61163650897802e-05, 0.000258387530832447, 0.000136290445420361, 3.5886849557887e-05,
    1.713468137765e-06, -1.715686016912e-06, 6.5581447432e-08, 4.88146007188e-07, 1.87060846094e-07,
    8.596584827e-09, -5.9341481956e-09, 5.9236747497e-09, 4.556481669e-09, 7.239585865e-10,
    -9.34083726e-11, 1.38460845e-10, 1.23683905e-10, 2.0655706e-11, -1.455304e-12, 5.5966437e-12,
    3.794889e-12, 3.52213e-13, 2.9174e-14, 2.75366e-13, 1.07146e-13, -3.482e-15, 9.6868e-15,
    1.2544e-14, 1.544e-15, -2.26e-16, 9.618e-16, 3.72e-16, -5.48e-17, 4.6e-17, 5.11e-17};
constexpr double kLogGamma[] = {
    0.5839725894692124, 0.1889739958881309, -0.012077118321109519, 0.002695296356861966,
    -0.000502847669867013, 0.000112115319371368, -2.5758740633765e-05, 6.2174919512781e-06,
    -1.545499165278e-06, 3.94028825905e-07, -1.02463443795e-07, 2.7086157947e-08, -7.2591130102e-09,
    1.968300166e-09, -5.39094472e-10, 1.48949456e-10, -4.147168e-11, 1.1625754e-11, -3.278897e-12,
    9.298252e-13, -2.64979e-13, 7.58506e-14, -2.1801e-14, 6.2893e-15, -1.821e-15, 5.29e-16,
    -1.54e-16, 4.5e-17, -1.3e-17};
// clang-format on

// B2, B4... They give the asymptotic series below all of f64's digits from kAsymptotic on.
constexpr double kBernoulli[] = {1.0 / 6,       -1.0 / 30,      1.0 / 42, -1.0 / 30,
                                 5.0 / 66,      -691.0 / 2730,  7.0 / 6,  -3617.0 / 510,
                                 43867.0 / 798, -174611.0 / 330};
constexpr int kAsymptotic = 10;
// So many of them are enough for the gamma functions of a narrower type.
constexpr size_t kNarrowBernoulli = 5;

// A Chebyshev series as a polynomial, highest power first, by Clenshaw's recurrence on the
// coefficients. That loses no digits while the terms fall by about 1 + sqrt(2) each, as these do.
std::vector<double> as_powers(std::span<const double> terms) {
  std::vector<double> current(terms.size()), previous(terms.size());
  for (size_t k = terms.size(); k-- > 0;) {
    for (size_t power = 0; power < terms.size(); ++power) {
      const double raised = power == 0 ? terms[k] : (k == 0 ? 1 : 2) * current[power - 1];
      previous[power] = raised - previous[power];
    }
    std::swap(current, previous);
  }
  std::ranges::reverse(current);
  return current;
}

// A Chebyshev series in 1 / (x + shift), for x from `low` to `high`. f32 needs only its start.
Expr series(std::span<const double> terms, Expr x, double low, double high, double shift) {
  while (x.element() == kF32 && std::abs(terms.back()) < 0x1p-27 * std::abs(terms[0])) {
    terms = terms.first(terms.size() - 1);
  }
  const double first = 1 / (low + shift);
  const double last = 1 / (high + shift);
  const Expr place = 2 / (first - last) / (x + shift) - (first + last) / (first - last);
  return polynomial(place, as_powers(terms));
}

// exp(-x * x), corrected for the rounding of the square.
Expr gaussian(Expr x) {
  const int dropped = x.element().format().mantissa_bits / 2 + 1;
  const Expr head = (x.bits() & -(int64_t{1} << dropped)).bitcast(x.element());
  const Expr square = x * x;
  return exp(-square) * (1 - ((head * head - square) + (x - head) * (x + head)));
}

// The sum over k from 1 of B2k / divisor(2 k) / x^(2 k - 1), as far as a result of `type` needs.
Expr bernoulli_sum(Expr reciprocal, ElementType type, double (*divisor)(double)) {
  std::vector<double> coefficients;
  for (size_t k = type == kF64 ? std::size(kBernoulli) : kNarrowBernoulli; k > 0; --k) {
    coefficients.push_back(kBernoulli[k - 1] / divisor(2 * static_cast<double>(k)));
  }
  return polynomial(reciprocal * reciprocal, coefficients) * reciprocal;
}

// x (x + 1) ... (x + kAsymptotic - 1), which leads from gamma(x) into the asymptotic range.
struct RisingFactorial {
  Expr value, slope;
};

// The factors pair off from both ends, and each pair is the outermost one plus a constant.
RisingFactorial rising_factorial(Expr x) {
  static_assert(kAsymptotic % 2 == 0);
  constexpr int kLast = kAsymptotic - 1;
  const Expr outermost = x * (x + kLast);
  Expr value = outermost, slope = x.like(1);
  for (int i = 1; i < kAsymptotic / 2; ++i) {
    const Expr pair = outermost + i * (kLast - i);
    slope = slope * pair + value;
    value = value * pair;
  }
  return {value, slope * (x + x + kLast)};
}

Expr is_whole(Expr x) { return floor(x) == x; }
Expr is_even(Expr x) { return is_whole(x * 0.5); }

// For an f64 of 0.5 or more, to the precision of `type`.
Expr right_lgamma(Expr x, ElementType type) {
  const Expr is_small = x < kAsymptotic;
  const Expr y = select(is_small, x + kAsymptotic, x);
  const Expr stirling = (y - 0.5) * (log(y) - 1) + (std::log(2 * pi) - 1) / 2 +
                        bernoulli_sum(1 / y, type, [](double n) { return n * (n - 1); });
  const Expr difference = stirling - log(select(is_small, rising_factorial(x).value, 1));
  // Near the zeros at 1 and 2, the difference has lost digits that only f64 would show.
  if (type != kF64) return select((x == 1) | (x == 2), 0, difference);
  return select(x <= 2.5, series(kLogGamma, x, 0.5, 2.5, 0.25) * (1 - x) * (2 - x) + 0, difference);
}

// For a positive f64, to the precision of `type`.
Expr right_digamma(Expr x, ElementType type) {
  const Expr is_small = x < kAsymptotic;
  const Expr y = select(is_small, x + kAsymptotic, x);
  const Expr reciprocal = 1 / y;
  const Expr corrections = 0.5 + bernoulli_sum(reciprocal, type, [](double n) { return n; });
  const auto [value, slope] = rising_factorial(x);
  return log(y) - corrections * reciprocal - select(is_small, slope / value, 0);
}

// For positive q, by the Euler-Maclaurin formula, to the precision of `type`.
Expr right_zeta(Expr s, Expr q, ElementType type) {
  // The exponential magnifies the logarithm's rounding, but not as far as f32's last place.
  const auto term = [&](Expr base) {
    return type == kF64 ? pow(base, -s) : select(base == 1, 1, exp(log(base) * -s));
  };
  const Expr far = q + kAsymptotic;
  Expr corrections = far / (s - 1) + 0.5;
  Expr factor = s / (2 * far);
  const Expr shrink = 1 / (far * far);
  for (int k = 1; const double bernoulli : kBernoulli) {
    corrections = corrections + bernoulli * factor;
    factor =
        factor * ((s + (2 * k - 1)) * (s + 2 * k) * shrink * (1.0 / ((2 * k + 1) * (2 * k + 2))));
    ++k;
  }
  const Expr scale = term(far);
  Expr sum = select(scale == 0, 0, scale * corrections);
  for (int i = kAsymptotic - 1; i >= 0; --i) sum = sum + term(q + i);
  return sum;
}

// Of f64, to the precision of `type`.
Expr wide_zeta(Expr s, Expr q, ElementType type) {
  // For a whole s, the terms with a negative base are a segment of another such series.
  const Expr fraction = q - floor(q);
  const Expr right = right_zeta(s, select(q > 0, q, fraction), type);
  const Expr segment = right_zeta(s, 1 - fraction, type) - right_zeta(s, 1 - q, type);
  const Expr left = select(is_whole(q), select(is_even(s), s.like(HUGE_VAL), NAN),
                           select(is_whole(s), right + select(is_even(s), segment, -segment), NAN));
  return select(s == 1, HUGE_VAL, select(s < 1, NAN, select(q > 0, right, left)));
}

}  // namespace

Expr erfc(Expr x) {
  const Expr a = minimum(abs(x), 28);
  const Expr tail = series(kErfc, a, 0, 28, 3) / (a + 3) * gaussian(a);
  return select(x < 0, 2 - tail, select(x == 0, 1, tail));
}

Expr erf_inv(Expr x) {
  const auto finish = [&](Expr ratio) { return select(abs(x) == 1, HUGE_VAL, ratio) * x; };
  if (x.element() == kF64) {
    const Expr w = -log((1 - x) * (1 + x));
    return finish(series(kErfInv, w, 0, 37, 8) * sqrt(w + 1));
  }
  const Expr w = -log1p(-x * x);
  return finish(
      select(w < 5, polynomial(w - 2.5, kErfInvCentre), polynomial(sqrt(w) - 3, kErfInvTail)));
}

Expr bessel_i1e(Expr x) {
  const Expr a = abs(x);
  const Expr size = series(kBessel, a, 0, HUGE_VAL, 8) * (a / (a + 1)) / sqrt(a + 1);
  return copy_sign(select(is_infinite(x), 0, size), x);
}

Expr lgamma(Expr x) {
  const Expr wide = x.to(kF64);
  const Expr reflects = wide < 0.5;
  const Expr right = right_lgamma(select(reflects, 1 - wide, wide), x.element());
  const Expr left = std::log(pi) - log(sin(pi * abs(wide - round_even(wide)))) - right;
  return select(is_infinite(wide), HUGE_VAL, select(reflects, left, right)).to(x.element());
}

Expr digamma(Expr x) {
  const Expr wide = x.to(kF64);
  const Expr reflects = wide <= 0;
  const Expr right = right_digamma(select(reflects, 1 - wide, wide), x.element());
  const Expr left = select(is_whole(wide), NAN, right - pi / tan(pi * (wide - round_even(wide))));
  return select(reflects, left, right).to(x.element());
}

Expr polygamma(Expr n, Expr x) {
  const Expr order = n.to(kF64);
  const Expr size = exp(lgamma(order + 1)) * wide_zeta(order + 1, x.to(kF64), x.element());
  const Expr result = select(order == 0, digamma(x.to(kF64)), select(is_even(order), -size, size));
  return select(is_whole(order) & (order >= 0), result, NAN).to(x.element());
}

Expr zeta(Expr s, Expr q) { return wide_zeta(s.to(kF64), q.to(kF64), s.element()).to(s.element()); }

}  // namespace tenon::importing
