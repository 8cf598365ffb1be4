#include "support/dim.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <thread>

#include "support/checked.h"
#include "support/facts.h"

namespace tenon {
namespace {

const Dim n = Symbol{Symbol::Size, 0};
const Dim m = Symbol{Symbol::Size, 1};
constexpr Symbol i = {Symbol::Loop, 1};

TEST(Dim, EqualPolynomialsHaveOneForm) {
  EXPECT_EQ((n + 1) * (m - 1), m * n - n + m - 1);
  EXPECT_EQ(to_string(2 * n - m + 3), "2*s0 - s1 + 3");
}

TEST(Dim, SplittingAnIndexAndJoiningItCancels) {
  const Shape shape = {m, n, 12, 64};
  EXPECT_EQ(linearize(delinearize(i, shape), shape), Dim(i));
}

TEST(Dim, ExactDivisionLeavesNoAtom) {
  EXPECT_EQ(floor_div(6 * n * m, 2), 3 * n * m);
  EXPECT_EQ(floor_div(floor_div(n, 4), 2), floor_div(n, 8));
}

TEST(Dim, ADivisorCancelsOnlyOnceItIsKnownToBePositive) {
  Facts facts;
  facts.assume_nonnegative(n);
  EXPECT_EQ(facts.simplify(floor_div(n, n)).substitute(*n.symbol(), 0), 0);
  EXPECT_EQ(facts.simplify(floor_div((n + 1) * m, n + 1)), m);
  facts.assume_nonnegative(n - 1);
  EXPECT_EQ(facts.simplify(floor_div(6 * n * m, 2 * n)), 3 * m);
}

TEST(Dim, AChainOfCropsKeepsOneForm) {
  Dim size = n;
  for (int layer = 0; layer < 12; ++layer) size = max(size - 2, 0);
  EXPECT_EQ(size, max(n - 24, 0));
}

TEST(Dim, ThreadsShareAtomsThatComeAndGo) {
  const auto churn = [] {
    for (int round = 0; round < 20000; ++round) {
      const int divisor = 2 + round % 3;
      const Dim made = min(floor_div(n * m, divisor), n) * m;
      ASSERT_EQ(made.evaluate([](Symbol) { return 3; }), std::min(9 / divisor, 3) * 3);
    }
  };
  const std::jthread other(churn);
  churn();
}

TEST(Dim, OverflowIsAnError) { EXPECT_THROW(n * (1LL << 40) * (1LL << 40), Overflow); }

TEST(Shape, OnlyMergedAxesCostADivision) {
  EXPECT_EQ(to_string(reshape_map({n, 768}, {n, 12, 64})), "[d0, 64*d1 + d2]");
  EXPECT_EQ(to_string(reshape_map({1, n, 12, 64}, {n, 768})),
            "[0, d0, div(d1, 64), d1 - 64*div(d1, 64)]");
}

TEST(Facts, ProveAVectorTailInRange) {
  Facts facts;
  facts.assume_in_range(i, 0, ceil_div(n, 8));
  EXPECT_FALSE(facts.proves_at_most(8 * i + 7, n - 1));
  facts.assume_in_range(kLane, 0, min(8, n - 8 * i));
  EXPECT_TRUE(facts.proves_at_most(8 * i + kLane, n - 1));
}

TEST(Facts, TakeASumOfManyMinimaWithoutTryingEachChoice) {
  Dim sum = -1;
  for (uint32_t k = 0; k < 60; ++k) sum = sum + min(Symbol{Symbol::Size, k}, 8);
  Facts facts;
  facts.assume_nonnegative(sum);
  EXPECT_EQ(facts.inequalities().size(), 1);
}

TEST(Facts, ProveDivisionByASymbolInRange) {
  Facts facts;
  facts.assume_nonnegative(n - 1);
  facts.assume_in_range(i, 0, n * m);
  EXPECT_TRUE(facts.proves_at_most(floor_div(i, n), m - 1));
  EXPECT_TRUE(facts.proves_at_most(mod(i, n), n - 1));
  EXPECT_TRUE(facts.proves_nonnegative(mod(i, n)));
}

TEST(Facts, ProveTheRowsOfAStridedWindowInRange) {
  const Symbol tap = {Symbol::Loop, 1}, pixel = {Symbol::Loop, 2};
  Facts facts;
  facts.assume_nonnegative(n - 1);
  facts.assume_in_range(tap, 0, 3);
  facts.assume_in_range(pixel, 0, n * m);
  const Dim row = 2 * floor_div(pixel, n) + tap;
  EXPECT_TRUE(facts.proves_at_most(row, 2 * m));
  EXPECT_FALSE(facts.proves_at_most(row, 2 * m - 1));
}

TEST(Facts, ProveTheLastVectorOfABlockNonnegative) {
  const Symbol block = {Symbol::Loop, 1};
  Facts facts;
  facts.assume_in_range(block, 0, ceil_div(m, 36));
  const Dim first = 36 * Dim(block);
  EXPECT_TRUE(facts.proves_nonnegative(first + 16 * floor_div(min(m - first, 36), 16)));
  EXPECT_FALSE(facts.proves_nonnegative(first + 16 * floor_div(min(m - first - 2, 36), 16)));
}

TEST(Facts, ALoopOverMergedAxesShowsThatNoneIsEmpty) {
  for (const Dim& steps : {n * (m - 1), ceil_div(n * (m - 1), 256)}) {
    Facts facts;
    facts.assume_nonnegative(n);
    facts.assume_nonnegative(m - 1);
    facts.assume_nonnegative(steps - 1);
    EXPECT_TRUE(facts.proves_at_most(1, n));
    EXPECT_TRUE(facts.proves_at_most(2, m));
  }
}

TEST(Facts, BoundARemainderOfASymbolicNumberOfPanels) {
  Facts facts;
  facts.assume_nonnegative(n - 1);
  facts.assume_nonnegative(i);
  EXPECT_TRUE(facts.proves_at_most(mod(i, ceil_div(n, 16)), floor_div(n, 16)));
}

// Whatever is proved must hold at every point that meets the assumptions.
TEST(Facts, NeverProveWhatIsFalse) {
  std::mt19937 random(1);
  const std::function<Dim(int)> draw = [&](int depth) -> Dim {
    if (depth == 0) return std::array<Dim, 7>{n, m, i, -1, 1, 2, 4}[random() % 7];
    const Dim a = draw(depth - 1);
    const Dim b = draw(random() % depth);
    const Dim divisor = std::array<Dim, 6>{2, 4, n, ceil_div(n, 2), m, b}[random() % 6];
    const Dim forms[] = {
        a + b, a - b, a * b, a - 1, min(a, b), max(a, b), floor_div(a, divisor), mod(a, divisor)};
    return forms[random() % std::size(forms)];
  };
  for (int trial = 0; trial < 3000; ++trial) {
    const std::vector<Dim> assumed = {n - trial % 2, m, draw(2), draw(2) - 1};
    Facts facts;
    for (const Dim& dim : assumed) facts.assume_nonnegative(dim);
    const Dim goal = draw(2);
    const bool is_proved = facts.proves_nonnegative(goal);
    const Dim simple = facts.simplify(goal);
    for (int point = 0; point < 6 * 6 * 12 && (is_proved || simple != goal); ++point) {
      const auto at = [&](Symbol s) {
        return s == i ? point / 36 - 3 : s.index == 0 ? point % 6 : point / 6 % 6;
      };
      if (std::ranges::any_of(assumed, [&](const Dim& dim) { return dim.evaluate(at) < 0; }))
        continue;
      ASSERT_TRUE(!is_proved || goal.evaluate(at) >= 0)
          << to_string(goal) << " from " << to_string(assumed);
      ASSERT_EQ(simple.evaluate(at), goal.evaluate(at))
          << to_string(goal) << " from " << to_string(assumed);
    }
  }
}

TEST(Facts, AnAlignedVectorStaysInOnePanel) {
  Facts facts;
  facts.assume_in_range(kLane, 0, 8);
  EXPECT_EQ(facts.simplify(floor_div(8 * i + kLane, 16)), floor_div(i, 2));
}

TEST(Facts, AScopeForgetsWhatItAssumed) {
  Facts facts;
  {
    const Facts::Scope scope(facts);
    facts.assume_nonnegative(n);
    EXPECT_TRUE(facts.proves_nonnegative(n));
  }
  EXPECT_FALSE(facts.proves_nonnegative(n));
}

}  // namespace
}  // namespace tenon
