// Reductions, scans and scatters that are long enough to be split into parts.
#include <gmock/gmock.h>

#include "tests/native/trials.h"
#include "tests/programs/layers.h"

namespace tenon::testing {
namespace {

using enum ScalarOp;

// A prime, so that the last part is shorter than the others.
constexpr int64_t kLong = 150'001;

// `decision` is a part of the printed plan. A symbolic program is also run at its smallest size.
void expect_planned(Program& p, const Values& results, const std::string& decision) {
  std::vector examples(2, p.finish(results));
  p.draw(examples[0], 33);
  p.draw(examples[1], 1);
  EXPECT_THAT(compile_for_trial(examples[0].module, {.targets = {"host"}}, Artifact::Plan),
              ::testing::HasSubstr(decision));
  for (const char* target : {"host", "portable"})
    EXPECT_TRUE(agrees_with_reference(examples, target));
}

TEST(Splits, AFullSumCountsItsInitialValueOnce) {
  Program p(1, false);
  expect_planned(p, {p.reduce(Add, p.input(kI32, {kLong}), p.input(kI32), {0})}, "parts");
}

TEST(Splits, AFewRowsOfASymbolicLength) {
  Program p(2, true);
  expect_planned(p, {reduce(p, Maximum, p.input(kF32, {3, 2003 * p.size()}), {1})}, "parts");
}

TEST(Splits, NarrowFloatsAreRoundedOnce) {
  Program p(3, false);
  expect_planned(p, {reduce(p, Add, p.input(kBF16, {401, 401}), {0, 1})}, "parts");
}

TEST(Splits, TheFirstOfEqualMaximaWins) {
  Program p(4, false);
  expect_planned(p, arg_max(p, p.compute(Floor, {p.input(kF32, {kLong})}), 0), "parts");
}

TEST(Splits, ColumnsAreSummedInBands) {
  Program p(5, false);
  expect_planned(p, {reduce(p, Add, p.input(kF32, {2, 1201, 70}), {1})}, "parts");
}

TEST(Splits, EachPassOfASoftmaxIsSplit) {
  Program p(6, false);
  expect_planned(p, {softmax(p, p.input(kF32, {601, 130}), 0)}, "parts");
}

TEST(Splits, WhatIsSummedMayOverwriteItsOperand) {
  Program p(7, false);
  const Value x = p.input(kF64, {kLong});
  const Value moved = with_number(p, Add, x, 1);
  p.donate(x, 0);
  expect_planned(p, {moved, reduce(p, Add, p.compute(Multiply, {moved, moved}), {0})}, "parts");
}

TEST(Splits, ScansRunInEitherDirection) {
  Program p(8, true);
  const Value x = p.input(kI32, {2003 * p.size()});
  expect_planned(p, {scan(p, Add, x, 0, false), scan(p, Xor, x, 0, true)}, "parts");
}

TEST(Splits, UpdatesAreAddedIntoPrivateCopies) {
  Program p(9, false);
  const auto add_into = [&](const Shape& shape, graph::Scatter::OutOfRange rule) {
    Shape updates = shape;
    updates[0] = 40'009;
    return put(p, p.input(kI32, shape), p.input(kI32, {updates[0]}), p.input(kI32, updates), 0,
               rule, Add);
  };
  expect_planned(p, {add_into({19}, graph::Scatter::Drop), add_into({7, 5}, graph::Scatter::Clamp)},
                 "private copies");
}

TEST(Rows, ThatShareAVectorAreJammed) {
  Program p(10, false);
  const Value matrix = p.input(kF32, {35, 301});
  const Value vector = p.broadcast(p.input(kF32, {301}), {35, 301}, {1});
  expect_planned(p, {reduce(p, Add, p.compute(Multiply, {matrix, vector}), {1})}, "jammed by 4");
}

}  // namespace
}  // namespace tenon::testing
