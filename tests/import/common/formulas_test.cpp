// The formulas, without an importer, against written-out answers.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "import/common/attention.h"
#include "import/common/control_flow.h"
#include "import/common/fft.h"
#include "import/common/indexing.h"
#include "import/common/norms.h"
#include "import/common/products.h"
#include "import/common/quantization.h"
#include "import/common/reductions.h"
#include "import/common/resampling.h"
#include "import/common/views.h"
#include "tests/programs/program.h"

namespace tenon::importing {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;
using Numbers = std::vector<double>;

class Formulas : public ::testing::Test {
 protected:
  Expr vector(const Numbers& numbers, ElementType element = kF32) {
    Tensor tensor(element, {std::ssize(numbers)});
    for (size_t i = 0; i < numbers.size(); ++i)
      tensor.set(i, Scalar::from_double(element, numbers[i]));
    return {program, program.constant(std::move(tensor))};
  }
  Expr matrix() { return reshape(vector({1, 2, 3, 4, 5, 6}), {2, 3}); }

  // The results' elements, end to end, by the reference.
  Numbers run(const Exprs& results) {
    diff::Example example = program.finish(values_of(results));
    program.draw(example);
    Numbers numbers;
    for (const Tensor& result : example.expected) {
      for (int64_t i = 0; i < result.size(); ++i) numbers.push_back(result.at(i).to_double());
    }
    return numbers;
  }
  static auto is_near(const Numbers& expected) { return Pointwise(DoubleNear(1e-5), expected); }

  testing::Program program{0, false};
  Facts facts;
};

TEST_F(Formulas, ViewsMoveElements) {
  EXPECT_EQ(run({flip(move_axis(matrix(), 1, 0), {0}), repeat_each(vector({7, 8}), 0, 2, 3)}),
            Numbers({3, 6, 2, 5, 1, 4, 7, 7, 8}));
}

TEST_F(Formulas, APadSpacesElementsOutAndMayCrop) {
  EXPECT_EQ(run({pad(vector({1, 2, 3}), 9, {5}, {-1}, {2})}), Numbers({9, 2, 9, 3, 9}));
}

TEST_F(Formulas, TakeClampsItsPositions) {
  EXPECT_EQ(run({take(matrix(), 1, vector({2, -1, 7}, kI32))}), Numbers({3, 1, 3, 6, 4, 6}));
}

TEST_F(Formulas, ALoopTakesAndPutsLayers) {
  const Expr x = matrix();
  const auto add_previous = [&](Expr i, const Exprs& sums) {
    return Exprs{put(sums[0], 1, i + 1, take(sums[0], 1, i) + take(x, 1, i + 1))};
  };
  EXPECT_EQ(run(repeat(program, 2, {x}, add_previous)), Numbers({1, 3, 6, 4, 9, 15}));
}

TEST_F(Formulas, EqualExtremesAreToldApartByPosition) {
  const Expr x = vector({5, 1, 5, 1}), positions = flat_positions(program, {4});
  const Extremes least = top_k(x, 0, 3, false);
  EXPECT_EQ(run({extremes(x, positions, {0}, true).positions,
                 extremes(x, positions, {0}, true, true).positions, least.values, least.positions}),
            Numbers({0, 2, 1, 1, 5, 1, 3, 0}));
}

TEST_F(Formulas, AWindowFitsAsOftenAsItCanOrIsRoundedUp) {
  WindowAxis fitted = {.along = 0, .size = 2, .stride = 2}, rounded = fitted;
  fitted.fit(facts, 5);
  rounded.set_output_size(rounded.output_size_for(5, true));
  const Expr x = vector({1, 2, 3, 4, 5});
  EXPECT_EQ(run({slide(x, 0, {fitted}), slide(x, 0, {rounded})}),
            Numbers({1, 2, 3, 4, 1, 2, 3, 4, 5, 0}));
}

TEST_F(Formulas, EachGroupOfAConvolutionHasItsOwnKernel) {
  WindowAxis window = {.along = 2, .size = 2};
  window.fit(facts, 3);
  const Expr x = insert_axis(matrix(), 0), kernel = reshape(vector({1, 10, -1, 1}), {2, 1, 2});
  Convolution form = Convolution::channels_first(3, 2);
  const Expr y = convolve(facts, x, 0, kernel, {window}, form).value();
  form.kernel_is_lhs = true;
  EXPECT_EQ(run({y, convolve(facts, x, 0, kernel, {window}, form).value()}),
            Numbers({21, 32, 1, 1, 21, 32, 1, 1}));
}

TEST_F(Formulas, BatchNormWithABatchsOwnStatisticsStandardizesIt) {
  const Standardized made(matrix(), {0}, 0);
  const Expr scale = vector({1, 2, 3}), shift = vector({0, 0, 1});
  EXPECT_THAT(run({scale_and_shift(made.result, 1, scale, shift),
                   batch_norm(matrix(), 1, scale, shift, made.center, made.variance, 0)}),
              is_near({-1, -2, -2, 1, 2, 4, -1, -2, -2, 1, 2, 4}));
}

TEST_F(Formulas, QueryHeadsShareAKeyHeadAndSeeOnlyVisibleKeys) {
  const Expr values = reshape(vector({2, 4}), {1, 1, 2, 1});
  Attention attention(facts, reshape(vector({0, 0, 0, std::log(3) / 2}), {1, 2, 2, 1}), values,
                      values);
  attention.hide_unless(attention.key_position() <= attention.query_position());
  EXPECT_THAT(run({attention.result()}), is_near({2, 3, 2, 3.5}));
}

TEST_F(Formulas, ALinearBlendLiesBetweenItsNeighbours) {
  EXPECT_THAT(run({blend(matrix(), 1, linear_taps(vector({0.25, 2}), 3))}),
              is_near({1.25, 3, 4.25, 6}));
}

TEST_F(Formulas, AnOddZeroPointDecidesATieOnlyIfItIsAddedFirst) {
  const Expr steps = vector({0.5, 1.5, 300}), zero = steps.like(1);
  EXPECT_EQ(run({quantize(steps, zero, kU8, ZeroPoint::BeforeRounding),
                 quantize(steps, zero, kU8, ZeroPoint::AfterRounding)}),
            Numbers({2, 2, 255, 1, 3, 255}));
}

TEST_F(Formulas, PackedElementsStartAtTheLowestBits) {
  const Expr nibbles = unpack(vector({0xF1, 0x72}, kU8), signed_integer(4), 3);
  EXPECT_EQ(run({nibbles, pack(slice(nibbles, 0, 0, 2), kU8)}), Numbers({1, -1, 2, 0xF1}));
}

// These lengths go by one product, by passes, and by a convolution.
class Fourier : public Formulas, public ::testing::WithParamInterface<int64_t> {};
INSTANTIATE_TEST_SUITE_P(Lengths, Fourier, ::testing::Values(5, 1080, 1031));

TEST_P(Fourier, APaddedImpulseBecomesAWaveAndComesBack) {
  const int64_t n = GetParam();
  const Complex wave = rfft(facts, vector({0, 1}), 0, n);
  Numbers cosines, sines, impulse(n);
  for (int64_t k = 0; k <= n / 2; ++k) {
    const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
    cosines.push_back(std::cos(angle));
    sines.push_back(std::sin(angle));
  }
  impulse[1] = 1;
  EXPECT_THAT(run({wave.re, wave.im, irfft(facts, wave, 0, n) / n}),
              is_near(join(join(cosines, sines), impulse)));
}

}  // namespace
}  // namespace tenon::importing
