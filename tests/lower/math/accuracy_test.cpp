// Measures each math function's error against the C library's long double functions, prints it,
// and holds it to the bound in docs/numerics.md. TENON_MATH_SAMPLES sets the number of samples.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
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
});

// A quarter are any bits. The rest have the magnitudes at which the functions are interesting.
Column samples(ElementType type, uint64_t seed) {
  const char* requested = std::getenv("TENON_MATH_SAMPLES");
  Column values(requested != nullptr ? std::stoull(requested) : 1 << 15);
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

class Accuracy : public ::testing::TestWithParam<std::string> {};

TEST_P(Accuracy, EachFunctionKeepsItsBound) {
  for (const ElementType type : {kF32, kF64}) {
    const std::vector<Column> x = {samples(type, 1), samples(type, 2)};
    for (const Bound& bound : kBounds) {
      const Column result = apply({{bound.op, type}}, x, target_named(GetParam()), 8)[0];
      double worst = 0;
      for (size_t k = 0; k < result.size(); ++k) {
        const Exact exact = bound.exact(x[0][k].to_double(), x[1][k].to_double());
        worst = std::max(worst, error_in_ulps(result[k], exact));
      }
      fmt::print("{} {} {}: {:.2f} ULP\n", GetParam(), to_string(type), info(bound.op).name, worst);
      EXPECT_LE(worst, type == kF32 ? bound.f32_ulps : bound.f64_ulps);
    }
  }
}

// Nearly all bits of these angles cancel.
TEST_P(Accuracy, SinesOfDoublesKeepTheirBoundNextToQuarterTurns) {
  Column angles;
  for (int64_t turns = 1; turns < 1 << 22; turns += 1 + turns / 4096) {
    const Exact angle = static_cast<Exact>(turns) * std::numbers::pi_v<Exact> / 2;
    angles.push_back(Scalar::from_double(kF64, static_cast<double>(angle)));
  }
  angles.resize(angles.size() / 8 * 8);
  for (const Bound& bound : kBounds) {
    if (bound.op != ScalarOp::Sin && bound.op != ScalarOp::Cos) continue;
    const Column result =
        apply({{bound.op, kF64}}, {angles, angles}, target_named(GetParam()), 8)[0];
    for (size_t k = 0; k < result.size(); ++k) {
      const double angle = angles[k].to_double();
      ASSERT_LE(error_in_ulps(result[k], bound.exact(angle, 0)), bound.f64_ulps) << angle;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Accuracy, ::testing::ValuesIn(runnable_targets()));

}  // namespace
}  // namespace tenon::testing
