#include <gmock/gmock.h>

#include <cmath>

#include "tests/optimize/stages.h"

namespace tenon::testing {
namespace {

using enum ScalarOp;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

using Inline = PassTest;

TEST_F(Inline, NestedCallsLeaveOneFunction) {
  const auto inner = [](Builder& b, const Values& x) { return Values{b.compute(Tanh, x)}; };
  const auto outer = [&](Builder& b, const Values& x) {
    return p.call(b, p.call(b, x, inner), inner);
  };
  const Optimized made = after("inline_calls", p.call(p, {matrix()}, outer));
  EXPECT_THAT(made.ops(), ElementsAre("tanh", "tanh"));
  EXPECT_EQ(made.module().functions.size(), 1);
}

using Simplify = PassTest;

TEST_F(Simplify, ComposesViews) {
  const Value heads = p.transpose(p.reshape(matrix(), {rows, 3, 16}), {1, 0, 2});
  EXPECT_THAT(after("simplify", {p.slice(heads, {1, 0, 0}, {2, rows, 16})}).ops(),
              ElementsAre("view"));
}

TEST_F(Simplify, DropsViewsThatCancel) {
  const Value flat = p.reshape(p.transpose(p.transpose(matrix(), {1, 0}), {1, 0}), {48 * rows});
  EXPECT_THAT(after("simplify", {p.reshape(flat, {rows, 48})}).ops(), IsEmpty());
}

TEST_F(Simplify, MergesEqualOpsAndDropsDeadOnes) {
  const Value x = matrix();
  p.compute(Sin, {x});
  const Value sum = p.compute(Add, {p.compute(Tanh, {x}), p.compute(Tanh, {x})});
  EXPECT_THAT(after("simplify", {sum}).ops(), ElementsAre("tanh", "add"));
}

TEST_F(Simplify, DropsIdentities) {
  const Value x = with_number(p, Add, with_number(p, Multiply, matrix(), 1), -0.0);
  EXPECT_THAT(after("simplify", {with_number(p, Maximum, x, -INFINITY)}).ops(), IsEmpty());
}

TEST_F(Simplify, DecidesComparisonsThatEveryPositionAnswersAlike) {
  const Value column = position(p, {rows, 48}, 1);
  const Optimized made =
      after("simplify", {with_number(p, Less, column, 48), with_number(p, LessEqual, column, 47),
                         with_number(p, Less, column, 0), with_number(p, LessEqual, column, -1),
                         with_number(p, Less, column, 47), with_number(p, LessEqual, column, 0)});
  EXPECT_EQ(made.count("less"), 1);
  EXPECT_EQ(made.count("less_equal"), 1);
}

TEST_F(Simplify, ComparesPositionsThatWrapAsTheyAre) {
  const Value wrapping = p.iota(kI8, {200}, axis(0));
  EXPECT_EQ(after("simplify", {with_number(p, Less, wrapping, 0)}).count("less"), 1);
}

TEST_F(Simplify, KeepsWhatChangesZerosOrNaNs) {
  const Value x = matrix();
  const Optimized made =
      after("simplify", {with_number(p, Add, x, 0), with_number(p, Multiply, x, 0),
                         p.compute(Subtract, {x, x}), with_number(p, Subtract, x, -0.0)});
  EXPECT_EQ(made.count("add") + made.count("multiply") + made.count("subtract"), 4);
}

TEST_F(Simplify, DividesByMultiplyingOnlyWhereThatIsExact) {
  const Value x = matrix();
  const Optimized made =
      after("simplify", {with_number(p, Divide, x, 8), with_number(p, Divide, x, 3)});
  EXPECT_EQ(made.count("multiply"), 1);
  EXPECT_EQ(made.count("divide"), 1);
}

TEST_F(Simplify, FoldsSmallConstants) {
  const Value x = p.compute(Negate, {p.constant(p.random.tensor(kF32, {5}))});
  EXPECT_THAT(after("simplify", {x}).ops(), ElementsAre("constant"));
}

TEST_F(Simplify, FoldsNothingWhenAskedNotTo) {
  const Value x = with_number(p, Multiply, p.compute(Negate, {number(p, kF32, 2)}), 1);
  const Optimized made = after("simplify", {x}, {.fold_constants = false});
  EXPECT_EQ(made.count("negate") + made.count("multiply"), 2);
}

TEST_F(Simplify, KeepsLargeSplatsSymbolic) {
  const Value x = p.compute(Exp, {p.splat(Scalar::from_double(kF32, 1), {rows, 1000})});
  EXPECT_THAT(after("simplify", {x}).ops(), ElementsAre("constant", "view"));
}

TEST_F(Simplify, AKnownStartMakesASliceStatic) {
  const Values beyond_the_end = {number(p, kI32, -1), number(p, kI32, 47)};
  EXPECT_THAT(after("simplify", {p.dynamic_slice(matrix(), beyond_the_end, {rows, 8})}).ops(),
              ElementsAre("view"));
}

TEST_F(Simplify, APadThatOnlyCropsIsAView) {
  const Value cropped = pad(p, matrix(), p.input(kF32), {0, -1}, {0, -2}, {1, 1});
  EXPECT_THAT(after("simplify", {cropped}).ops(), ElementsAre("view"));
}

TEST_F(Simplify, ALoopCarriesOnlyWhatChanges) {
  const Step step = [&](Value, const Values& s) { return Values{p.compute(Add, s), s[1]}; };
  const Optimized made =
      after("simplify", repeat(p, number(p, kI32, 3), {matrix(), matrix()}, step));
  EXPECT_EQ(made.first("while").operands.size(), 2);  // the counter is one
}

TEST_F(Simplify, AKnownIndexChoosesItsBranch) {
  const auto apply = [&](ScalarOp op) {
    return [this, op](const Values& x) { return Values{p.compute(op, x)}; };
  };
  const Values chosen = choose(p, number(p, kI32, -1), {matrix()}, {apply(Sin), apply(Tanh)});
  EXPECT_THAT(after("simplify", chosen).ops(), ElementsAre("tanh"));
}

}  // namespace
}  // namespace tenon::testing
