// The planner's decisions, as data, for problems that no program has to be compiled for.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "driver/targets.h"
#include "plan/interior.h"
#include "plan/plan.h"

namespace tenon::plan {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

const Dim kSize = Symbol{Symbol::Size, 0};

Target target(const std::string& name) { return resolve_targets({name}, "")[0]; }

ProductProblem by_packed_weight(const Dim& rows, int64_t depth, int64_t columns) {
  using Operand = ProductProblem::Operand;
  return {.rows = rows,
          .columns = columns,
          .depth = depth,
          .accumulator = kF32,
          .left = {Operand::Stored, kF32, 1, depth},
          .right = {Operand::Stored, kF32, kPanelWidth, 1},
          .right_has_panels = true,
          .right_fills_panels = true};
}

TEST(FourierPlans, PassesAreFewAndEven) {
  const auto radices = [](graph::Fourier::Kind kind, int64_t n) {
    return plan_fourier(kind, n, {.domain = {64, n, 1}}, 8).radices;
  };
  EXPECT_THAT(radices(graph::Fourier::Forward, 512), ElementsAre(8, 8, 8));
  EXPECT_THAT(radices(graph::Fourier::FromReal, 400), ElementsAre(5, 5, 8));
  EXPECT_THAT(radices(graph::Fourier::Inverse, 530), ElementsAre(10, 53));
}

TEST(LinearAlgebraPlans, LanesTakeMatricesUnlessThereAreManyRightSides) {
  const auto solve = [](int64_t count, int64_t side, int64_t columns) {
    return plan_linear_algebra(graph::LinearAlgebra::Solve,
                               {{kF32, {count, side, side}}, {kF32, {count, side, columns}}},
                               target("x86-64-v3"));
  };
  EXPECT_FALSE(solve(5000, 6, 1).is_by_columns);
  EXPECT_TRUE(solve(1, 500, 200).is_by_columns);
  EXPECT_EQ(solve(1, 500, 200).groups.tasks(), 13);
}

TEST(ProductPlans, ALayerOfAnEncoderKeepsALargeServerBusy) {
  for (const char* name : {"x86-64-v3", "x86-64-v4", "aarch64-linux"}) {
    for (const auto& [depth, columns] : {std::pair(768, 768), {768, 3072}, {3072, 768}}) {
      const ProductPlan plan = plan_product(by_packed_weight(128, depth, columns), target(name));
      EXPECT_GE(estimate(plan.blocks.tasks()), kManyTasks) << name << "\n" << to_string(plan);
    }
  }
}

TEST(ProductPlans, TheOrderOfASumDependsOnNeitherRowsNorColumns) {
  const Target avx2 = target("x86-64-v3");
  EXPECT_EQ(plan_product(by_packed_weight(64, 3072, 96), avx2).block_depth,
            plan_product(by_packed_weight(5000, 3072, 4096), avx2).block_depth);
}

TEST(ProductPlans, BlocksFollowTheTargetsCaches) {
  Target large = target("x86-64-v3");
  const ProductProblem problem = by_packed_weight(4096, 4096, 4096);
  const ProductPlan usual = plan_product(problem, large);
  large.caches.first *= 2;
  EXPECT_EQ(plan_product(problem, large).block_depth, 2 * usual.block_depth);
}

TEST(ProductPlans, HalfPanelsCoverColumnsThatWholeOnesWouldNot) {
  const auto tile_for = [](int64_t columns, const char* name) {
    const ProductPlan plan = plan_product(by_packed_weight(3136, 96, columns), target(name));
    return to_string(RegisterTiles{plan.tiles[0]}, plan.tile_lanes);
  };
  EXPECT_EQ(tile_for(8, "x86-64-v3"), "12x8");
  EXPECT_EQ(tile_for(24, "x86-64-v3"), "4x24");
  EXPECT_EQ(tile_for(32, "x86-64-v3"), "6x16");
  EXPECT_EQ(tile_for(40, "x86-64-v3"), "2x40");
  EXPECT_EQ(tile_for(24, "x86-64-v4"), "12x32");
}

TEST(CostModel, ABatchOfLongInputsIsLikelyToBeOne) {
  EXPECT_EQ(likely_count(196 * kSize), 196);
  EXPECT_EQ(likely_count(kSize * Symbol{Symbol::Size, 1}), estimate(kSize));
  EXPECT_EQ(likely_count(kSize), estimate(kSize));
}

Accesses copying(const Shape& domain, const Dim& read) {
  return {.domain = domain,
          .vector_bytes = 32,
          .positions = {{read}, {linearize(identity_map(domain.size()), domain), true}},
          .widest_bytes = 4};
}

TEST(Interiors, AClampIsPlainAwayFromItsEdges) {
  Accesses accesses = copying({100000}, max(0, min(Dim(axis(0)) - 3, 99000)));
  EXPECT_THAT(split_off_interior(accesses),
              UnorderedElementsAre(Dim(axis(0)) - 3, 99003 - Dim(axis(0))));
  EXPECT_EQ(accesses.positions[0].offset, Dim(axis(0)) - 3);
}

TEST(Interiors, SoIsASmallRollButNotOneByHalf) {
  Accesses by_five = copying({100000}, mod(Dim(axis(0)) + 5, 100000));
  EXPECT_THAT(split_off_interior(by_five), ElementsAre(99994 - Dim(axis(0))));
  Accesses by_half = copying({100000}, mod(Dim(axis(0)) + 50000, 100000));
  EXPECT_THAT(split_off_interior(by_half), IsEmpty());
}

TEST(Nests, ShortRowsAreJoinedUntilTheyLineUpWithVectors) {
  EXPECT_EQ(to_string(vectorized_map(copying({1000, 3}, axis(1)))),
            "d0 d1: 3000 in 8 lanes times 3");
  EXPECT_EQ(to_string(vectorized_map(copying({1000, 4}, axis(0)))), "d0 d1: 4000 in 8 lanes");
}

TEST(AttentionPlans, OnlyFewQueriesWithManyKeysAreSplit) {
  const auto steps = [](const Dim& queries, const Dim& keys) {
    return plan_attention({{8}, queries, keys, 64, 64, kF32}, target("x86-64-v3")).steps;
  };
  using enum AttentionPlan::Phase;
  EXPECT_THAT(steps(1, 4096), ElementsAre(AttendToParts, MergeParts));
  EXPECT_THAT(steps(1, kSize), ElementsAre(Whole, AttendToParts, MergeParts));
  EXPECT_THAT(steps(1, 100), ElementsAre(Whole));
  EXPECT_THAT(steps(128, 4096), ElementsAre(Whole));
  EXPECT_THAT(steps(kSize, kSize), ElementsAre(Whole));
}

}  // namespace
}  // namespace tenon::plan
