// Measures each math function's error against the C library's long double functions, prints it,
// and holds it to the bound in docs/numerics.md. TENON_MATH_SAMPLES sets the number of samples.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <random>

#include "tests/harness/executable.h"
#include "tests/lower/math/elementwise.h"

namespace tenon::testing {
namespace {

using Exact = long double;

template <Exact (*Function)(Exact)>
Exact unary(Exact x, Exact) {
  return Function(x);
}

struct Bound {
  ScalarOp op;
  Exact (*exact)(Exact, Exact);
  double f32_ulps, f64_ulps;
};

constexpr auto kBounds = std::to_array<Bound>({
    {ScalarOp::Exp, unary<expl>, 1.5, 1.5},
    {ScalarOp::Expm1, unary<expm1l>, 2.5, 2.5},
    {ScalarOp::Log, unary<logl>, 1.5, 1.5},
    {ScalarOp::Log1p, unary<log1pl>, 1.5, 1.5},
    {ScalarOp::Logistic, [](Exact x, Exact) { return 1 / (1 + expl(-x)); }, 3, 3},
    {ScalarOp::Tanh, unary<tanhl>, 3, 3},
    {ScalarOp::Erf, unary<erfl>, 2.5, 1.5},
    {ScalarOp::Rsqrt, [](Exact x, Exact) { return 1 / sqrtl(x); }, 1.5, 1.5},
    {ScalarOp::Cbrt, unary<cbrtl>, 0.51, 4},
    {ScalarOp::Sin, unary<sinl>, 2, 1},
    {ScalarOp::Cos, unary<cosl>, 2, 1},
    {ScalarOp::Tan, unary<tanl>, 1, 1},
    {ScalarOp::Atan2, atan2l, 2.5, 1},
    {ScalarOp::Power, powl, 0.51, 1},
    {ScalarOp::Remainder, fmodl, 0, 0},
});

size_t sample_count() {
  const char* requested = std::getenv("TENON_MATH_SAMPLES");
  return requested != nullptr ? std::stoull(requested) : 1 << 15;
}

// A quarter are any bits. The rest have the magnitudes at which the functions are interesting.
Column samples(ElementType type, uint64_t seed) {
  Column values(sample_count());
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (Scalar& value : values) {
    const int exponent = std::array{0, 2, static_cast<int>(random() % 48) - 24}[random() % 3];
    value = random() % 4 == 0 ? Scalar::from_bits(type, random())
                              : Scalar::from_double(type, std::ldexp(uniform(random), exponent));
  }
  return values;
}

double error_in_ulps(Scalar actual, Exact exact) {
  const double rounded = Scalar::from_double(actual.type, static_cast<double>(exact)).to_double();
  const double value = actual.to_double();
  if (!std::isfinite(rounded) || !std::isfinite(value)) {
    return value == rounded || (std::isnan(value) && std::isnan(rounded)) ? 0 : INFINITY;
  }
  const FloatFormat& format = actual.type.format();
  const int exponent = std::max(std::ilogb(exact), 1 - format.bias) - format.mantissa_bits;
  return static_cast<double>(std::ldexp(std::abs(value - exact), -exponent));
}

void expect_bound(const std::string& target, const Bound& bound, const std::vector<Column>& x) {
  const ElementType type = x[0][0].type;
  const Column result = apply({{bound.op, type}}, x, target_named(target), 8)[0];
  double worst = 0;
  size_t place = 0;
  for (size_t k = 0; k < result.size(); ++k) {
    const double error =
        error_in_ulps(result[k], bound.exact(x[0][k].to_double(), x[1][k].to_double()));
    if (error > worst) place = k;
    worst = std::max(worst, error);
  }
  fmt::print("{} {} {}: {:.2f} ULP\n", target, to_string(type), info(bound.op).name, worst);
  EXPECT_LE(worst, type == kF32 ? bound.f32_ulps : bound.f64_ulps)
      << "at " << to_string(x[0][place]) << ", " << to_string(x[1][place]);
}

class Accuracy : public ::testing::TestWithParam<std::string> {};

TEST_P(Accuracy, EachFunctionKeepsItsBound) {
  for (const ElementType type : {kF32, kF64}) {
    const std::vector<Column> x = {samples(type, 1), samples(type, 2)};
    for (const Bound& bound : kBounds) expect_bound(GetParam(), bound, x);
  }
}

// `place` gives the operands for two numbers that are uniform between 0 and 1.
void expect_bound_at(const std::string& target, ScalarOp op, ElementType type,
                     const std::function<std::array<double, 2>(double, double)>& place) {
  std::mt19937_64 random(3);
  std::uniform_real_distribution<double> uniform;
  std::vector<Column> x(2);
  for (size_t k = 0; k < sample_count(); ++k) {
    const double first = uniform(random);
    const std::array<double, 2> operands = place(first, uniform(random));
    for (const int i : {0, 1}) x[i].push_back(Scalar::from_double(type, operands[i]));
  }
  expect_bound(target, *std::ranges::find(kBounds, op, &Bound::op), x);
}

// Nearly all bits of these angles cancel.
TEST_P(Accuracy, DoublesKeepTheirBoundNextToQuarterTurns) {
  Column angles;
  for (int64_t turns = 1; turns < 1 << 22; turns += 1 + turns / 4096) {
    const Exact angle = static_cast<Exact>(turns) * std::numbers::pi_v<Exact> / 2;
    angles.push_back(Scalar::from_double(kF64, static_cast<double>(angle)));
  }
  angles.resize(angles.size() / 8 * 8);
  for (const ScalarOp op : {ScalarOp::Sin, ScalarOp::Cos, ScalarOp::Tan})
    expect_bound(GetParam(), *std::ranges::find(kBounds, op, &Bound::op), {angles, angles});
}

// The exponent magnifies the logarithm's error most where the result nears either end of its type.
TEST_P(Accuracy, PowersKeepTheirBoundOverTheWholeRangeOfResults) {
  for (const ElementType type : {kF32, kF64}) {
    const double range = type.format().bias + type.format().mantissa_bits + 2;
    expect_bound_at(GetParam(), ScalarOp::Power, type, [&](double u, double v) {
      return std::array{0.5 + u * 1.5, (2 * v - 1) * range / std::log2(0.5 + u * 1.5)};
    });
  }
}

TEST_P(Accuracy, SubnormalsAndTheLargestNumbersKeepTheirBound) {
  for (const ElementType type : {kF32, kF64}) {
    const FloatFormat& format = type.format();
    const auto extreme = [&](double u) {
      const double inward = std::abs(4 * u - 2) * format.mantissa_bits;
      return std::exp2(u < 0.5 ? inward + 1 - format.bias - format.mantissa_bits
                               : format.bias + 0.999 - inward);
    };
    for (const ScalarOp op : {ScalarOp::Log, ScalarOp::Log1p, ScalarOp::Cbrt, ScalarOp::Erf,
                              ScalarOp::Tan, ScalarOp::Atan2}) {
      expect_bound_at(GetParam(), op, type,
                      [&](double u, double v) { return std::array{extreme(u), extreme(v)}; });
    }
    expect_bound_at(GetParam(), ScalarOp::Power, type,
                    [&](double u, double v) { return std::array{extreme(u), 2 * v - 1}; });
  }
}

// Next to a multiple of the divisor, the quotient rounds to a whole number that may be too large.
TEST_P(Accuracy, RemaindersAreExactNextToMultiples) {
  for (const ElementType type : {kF32, kF64}) {
    expect_bound_at(GetParam(), ScalarOp::Remainder, type, [&](double u, double v) {
      const double exponent = (2 * v - 1) * type.format().bias - type.format().mantissa_bits;
      const double divisor = Scalar::from_double(type, std::exp2(exponent)).to_double();
      return std::array{std::floor(std::exp2(56 * u)) * divisor, divisor};
    });
  }
}

// Special values send a whole vector down a branch.
TEST_P(Accuracy, NoResultDependsOnItsNeighbours) {
  for (const ElementType type : {kF32, kF64}) {
    std::vector<Column> x = {samples(type, 1), samples(type, 2)};
    for (Column& column : x) column.resize(1024, column[0]);
    std::vector<Operation> operations;
    for (const Bound& bound : kBounds) operations.push_back({bound.op, type});
    const std::vector<Column> in_pairs = apply(operations, x, target_named(GetParam()), 2);
    const std::vector<Column> in_crowds = apply(operations, x, target_named(GetParam()), 32);
    for (size_t i = 0; i < operations.size(); ++i) {
      for (size_t k = 0; k < x[0].size(); ++k) {
        ASSERT_EQ(to_string(in_pairs[i][k]), to_string(in_crowds[i][k]))
            << info(operations[i].op).name;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Accuracy, ::testing::ValuesIn(runnable_targets()));

}  // namespace
}  // namespace tenon::testing
