// Each graph op on its own.
#include <gtest/gtest.h>

#include "tests/native/all_sizes.h"

namespace tenon::testing {
namespace {

using enum ScalarOp;
using graph::Scatter;

Value matrix(Program& p, ElementType element = kF32) {
  return p.input(element, {p.size(), p.size()});
}
Value cube(Program& p, ElementType element = kF32) {
  return p.input(element, {p.size(), p.size(), p.size()});
}

// Every op that takes the type, in one kernel.
Values arithmetic(Program& p, ElementType element) {
  const Shape shape = {p.size()};
  const Values operands = {p.input(element, shape), p.input(element, shape),
                           p.input(element, shape)};
  Values results = {p.compute(Select, {p.input(kBool, shape), operands[0], operands[1]})};
  for (const ScalarOpInfo& op : scalar_ops()) {
    if (!op.accepts(element) || op.op == Select || op.result == ScalarOpInfo::Given) continue;
    results.push_back(p.compute(op.op, {operands.begin(), operands.begin() + op.arity}));
  }
  return results;
}

TEST_ALL_SIZES(Elementwise, OfF32) { return arithmetic(p, kF32); }
TEST_ALL_SIZES(Elementwise, OfF64) { return arithmetic(p, kF64); }
TEST_ALL_SIZES(Elementwise, OfBF16) { return arithmetic(p, kBF16); }
TEST_ALL_SIZES(Elementwise, OfI32) { return arithmetic(p, kI32); }
TEST_ALL_SIZES(Elementwise, OfU8) { return arithmetic(p, kU8); }
TEST_ALL_SIZES(Elementwise, OfI4) { return arithmetic(p, signed_integer(4)); }
TEST_ALL_SIZES(Elementwise, OfBools) { return arithmetic(p, kBool); }

TEST_ALL_SIZES(Elementwise, ConvertsBetweenWidths) {
  const Value x = matrix(p);
  return {p.convert(x, kF64), p.convert(x, kF16), p.convert(p.bitcast(x, kI32), kI8),
          p.convert(x, kBool)};
}

TEST_ALL_SIZES(Sources, IotasConstantsAndWeights) {
  const int64_t length = p.fixed_size();
  const Shape shape = {p.size(), length};
  return {p.iota(kI64, shape, axis(0) * shape[0] + mod(axis(1), 3)),
          p.splat(p.random.scalar(kF16), shape), p.constant(p.random.tensor(kI8, {length})),
          p.weight(kF32, {length, 3})};
}

TEST_ALL_SIZES(Copy, AnInputIsReturnedTwice) {
  const Value x = matrix(p);
  return {x, x};
}

TEST_ALL_SIZES(View, Transposes) { return {p.transpose(matrix(p), {1, 0})}; }
TEST_ALL_SIZES(View, TransposesInBlocks) {
  return {p.transpose(p.input(kF32, {70 + p.size(), 2, 9 * p.size()}), {2, 1, 0})};
}
TEST_ALL_SIZES(View, PermutesBytes) { return {p.transpose(cube(p, kI8), {2, 0, 1})}; }

TEST_ALL_SIZES(View, InterleavesPlanes) {
  return {p.transpose(p.input(kU8, {3, p.size(), 71}), {1, 2, 0}),
          p.transpose(p.input(kF32, {3, 37}), {1, 0})};
}

TEST_ALL_SIZES(View, Broadcasts) {
  const Shape shape = {p.size(), p.size()};
  return {p.broadcast(p.input(kF32, {shape[0]}), shape, {0}),
          p.broadcast(p.input(kF32, {shape[1]}), shape, {1})};
}

TEST_ALL_SIZES(View, MergesTransposedAxes) {
  const Value x = p.transpose(cube(p), {1, 0, 2});
  return {p.reshape(x, {element_count(p.shape(x))})};
}

TEST_ALL_SIZES(View, RegroupsAxes) {
  const Shape shape = {p.size(), p.size()};
  return {p.transpose(p.reshape(p.input(kF32, shape), {shape[1], shape[0]}), {1, 0})};
}

TEST_ALL_SIZES(View, StridesAndReverses) {
  const Shape shape = {p.size(), p.size()};
  const Value x = p.input(kF32, shape);
  return {p.slice(x, {0, 0}, {shape[0], ceil_div(shape[1], 2)}, {1, 2}),
          p.slice(x, {shape[0] - 1, shape[1] - 1}, shape, {-1, -1})};
}

TEST_ALL_SIZES(Pad, AddsEdges) {
  return {pad(p, matrix(p), p.input(kF32), {1, 9}, {2, 3}, {1, 1})};
}
TEST_ALL_SIZES(Pad, CropsAndSpreads) {
  return {pad(p, matrix(p), p.input(kF32), {-1, 2}, {1, -1}, {2, 3})};
}
TEST_ALL_SIZES(Pad, MayHaveNothingToPad) {
  return {pad(p, p.input(kI16, {p.size(0) * p.random.below(2)}), p.input(kI16), {2}, {1}, {1})};
}

TEST_ALL_SIZES(Concatenate, AlongEitherAxis) {
  const Dim n = p.size();
  const Value x = p.input(kF32, {n, n});
  return {p.concatenate({x, p.input(kF32, {p.size(0), n}), x}, 0),
          p.concatenate({p.input(kF32, {n, p.size(0)}), x}, 1)};
}

TEST_ALL_SIZES(Concatenate, OfManyPieces) {
  const Dim rows = p.size();
  Values pieces;
  for (int k = 0; k < 35; ++k) pieces.push_back(p.input(kI16, {rows, k % 3 + 1}));
  return {p.concatenate(pieces, 1)};
}

TEST_ALL_SIZES(Gather, TakesRowsAndColumns) {
  const Value x = matrix(p);
  return {take(p, x, p.input(kI32, {p.size()}), 0), take(p, x, p.input(kU64, {p.size()}), 1)};
}

TEST_ALL_SIZES(Gather, ClampsAWindow) {
  const Shape window = {p.size(), p.size()};
  const Value x = p.input(kF32, {window[0] + p.size(0), window[1] + 5});
  return {p.dynamic_slice(x, {p.input(kI32), p.input(kI32)}, window)};
}

Values scatter(Program& p, int along, Scatter::OutOfRange rule, std::optional<ScalarOp> combine) {
  const Value x = matrix(p);
  Shape shape = p.shape(x);
  shape[along] = p.size();
  return {put(p, x, p.input(kI32, {shape[along]}), p.input(kF32, shape), along, rule, combine)};
}

TEST_ALL_SIZES(Scatter, TheLastRowWins) { return scatter(p, 0, Scatter::Clamp, {}); }
TEST_ALL_SIZES(Scatter, TheLastColumnWins) { return scatter(p, 1, Scatter::Drop, {}); }
TEST_ALL_SIZES(Scatter, AddsRows) { return scatter(p, 0, Scatter::Drop, Add); }
TEST_ALL_SIZES(Scatter, AddsColumns) { return scatter(p, 1, Scatter::Clamp, Add); }

TEST_ALL_SIZES(Scatter, UpdatesADonatedInputAfterItIsRead) {
  const Shape window = {p.size(), p.size()};
  const Value x = p.input(kF32, {window[0] + 4, window[1]});
  p.donate(x, 0);
  const Value start = p.input(kI32);
  const Value moved = p.dynamic_slice(x, {p.input(kI32), start}, window);
  return {p.dynamic_update_slice(x, moved, {start, start}), reduce(p, Maximum, x, {0})};
}

TEST_ALL_SIZES(Reduce, SumsRows) { return {reduce(p, Add, matrix(p), {1})}; }
TEST_ALL_SIZES(Reduce, SumsColumns) { return {reduce(p, Add, matrix(p), {0})}; }
TEST_ALL_SIZES(Reduce, SumsEverything) { return {reduce(p, Add, cube(p, kI64), {0, 1, 2})}; }
TEST_ALL_SIZES(Reduce, SkipsTheMiddleAxis) { return {reduce(p, Maximum, cube(p), {0, 2})}; }
TEST_ALL_SIZES(Reduce, SumsNarrowFloatsInF32) { return {reduce(p, Add, matrix(p, kBF16), {1})}; }
TEST_ALL_SIZES(Reduce, OfBools) { return {reduce(p, Xor, matrix(p, kBool), {1})}; }
TEST_ALL_SIZES(Reduce, OfLongRows) {
  return {reduce(p, Add, p.input(kF32, {p.size(), 300 * p.size()}), {1})};
}
TEST_ALL_SIZES(Reduce, CountsItsInitialValueOnce) {
  return {p.reduce(Add, p.input(kI32, {p.size(), p.size(0)}), p.input(kI32), {1})};
}
TEST_ALL_SIZES(Reduce, FindsTheFirstMaximum) {
  const Value x = matrix(p);
  return join(arg_max(p, x, 0), arg_max(p, x, 1));
}

TEST_ALL_SIZES(Reduce, KeepsTheOrderOfACombinerThatDoesNotCommute) {
  const Value x = matrix(p, kI32);
  const auto last_nonzero = [&](int along) {
    graph::Block pick = p.region({{kI32}, {kI32}}, [&](const Values& pair) {
      return Values{p.compute(Select, {with_number(p, Equal, pair[1], 0), pair[0], pair[1]})};
    });
    return p.reduce({x}, {number(p, kI32, 0)}, {along}, std::move(pick))[0];
  };
  return {last_nonzero(0), last_nonzero(1)};
}

TEST_ALL_SIZES(Scan, AlongEitherAxisInEitherDirection) {
  const Value x = matrix(p);
  return {scan(p, Add, x, 0, false), scan(p, Add, x, 1, true), scan(p, Maximum, x, 0, true),
          scan(p, Minimum, x, 1, false)};
}

TEST_ALL_SIZES(Sort, IsStableAlongEitherAxis) {
  const Value keys = matrix(p, kI8);
  const Value payload = p.input(kF64, p.shape(keys));
  return join(sort(p, {keys, payload}, 0), sort(p, {keys, payload}, 1));
}
TEST_ALL_SIZES(Sort, OfLongRows) { return sort(p, {p.input(kF32, {2, 37 * p.size()})}, 1); }

TEST_ALL_SIZES(TopK, OfAFew) { return top_k(p, p.input(kF32, {p.size(), 9 * p.size()}), 5); }
TEST_ALL_SIZES(TopK, OfManyWithTies) {
  return top_k(p, p.input(kI8, {2, 150 + 9 * p.size()}), 150);
}
TEST_ALL_SIZES(TopK, OfAll) {
  const Value x = matrix(p, kI32);
  return top_k(p, x, p.shape(x)[1]);
}

// Of two matrices, over the given axis of each.
Values product(Program& p, int lhs_axis, int rhs_axis, ElementType element = kF32) {
  const Dim depth = p.size();
  const auto operand = [&](int contracted) {
    Shape shape = {p.size(), depth};
    std::swap(shape[1], shape[contracted]);
    return p.input(element, shape);
  };
  const Value lhs = operand(lhs_axis);
  return {p.dot(lhs, operand(rhs_axis), {{}, {}, {lhs_axis}, {rhs_axis}}, element)};
}

TEST_ALL_SIZES(Dot, RowsByColumns) { return product(p, 1, 0); }
TEST_ALL_SIZES(Dot, RowsByRows) { return product(p, 1, 1); }
TEST_ALL_SIZES(Dot, ColumnsByColumns) { return product(p, 0, 0); }
TEST_ALL_SIZES(Dot, ColumnsByRows) { return product(p, 0, 1); }
TEST_ALL_SIZES(Dot, OfF64) { return product(p, 1, 0, kF64); }
TEST_ALL_SIZES(Dot, OfBF16) { return product(p, 1, 0, kBF16); }
TEST_ALL_SIZES(Dot, OfBytes) { return product(p, 1, 0, kI8); }

TEST_ALL_SIZES(Dot, OfVectors) {
  const Value x = matrix(p);
  const Value column = p.input(kF32, {p.shape(x)[0]});
  const Value row = p.input(kF32, {p.shape(x)[1]});
  return {p.dot(x, row, {{}, {}, {1}, {0}}, kF32), p.dot(column, x, {{}, {}, {0}, {0}}, kF32),
          p.dot(row, row, {{}, {}, {0}, {0}}, kF32), p.dot(column, row, {}, kF32)};
}

TEST_ALL_SIZES(Dot, WithItsBatchInTheMiddle) {
  const Value x = cube(p);
  const Value y = p.input(kF32, {p.shape(x)[2], p.shape(x)[1], p.size()});
  return {p.dot(x, y, {{1}, {1}, {2}, {0}}, kF32)};
}

TEST_ALL_SIZES(Dot, OverTwoAxes) {
  const Value x = cube(p);
  const Value y = p.input(kF32, {p.shape(x)[2], p.size(), p.shape(x)[0]});
  return {p.dot(x, y, {{}, {}, {0, 2}, {2, 0}}, kF32)};
}

TEST_ALL_SIZES(Dot, OverNothingIsZero) {
  const Dim depth = p.size(0) * p.random.below(2);
  return {matmul(p, p.input(kF32, {p.size(), depth}), p.input(kF32, {depth, p.size()}))};
}

TEST_ALL_SIZES(Dot, DeeperThanACacheBlock) {
  const Dim rows = p.size();
  const Dim depth = 1100 + p.size();
  return {matmul(p, p.input(kF32, {rows, depth}), p.input(kF32, {depth, p.size()}))};
}

TEST_ALL_SIZES(Dot, TallerAndWiderThanACacheBlock) {
  const Dim depth = p.size();
  return {
      matmul(p, p.input(kF32, {150 + p.size(), depth}), p.input(kF32, {depth, 280 + p.size()}))};
}

TEST_ALL_SIZES(Call, ReturnsNewValuesAndItsArguments) {
  const auto body = [](Builder& b, const Values& x) {
    return Values{softmax(b, gelu(b, x[0]), 0), x[0]};
  };
  return p.call(p, {p.call(p, {matrix(p)}, body)[0]}, body);
}

TEST_ALL_SIZES(While, SwapsItsState) {
  const Value x = matrix(p, kI32);
  const Step fibonacci = [&](Value, const Values& state) {
    return Values{state[1], p.compute(Add, state)};
  };
  return repeat(p, with_number(p, Remainder, p.input(kI32), 6), {x, x}, fibonacci);
}

TEST_ALL_SIZES(While, TransposesItsState) {
  const Dim n = p.size();
  const Step step = [&](Value counter, const Values& state) {
    return Values{p.compute(Add, {p.transpose(state[0], {1, 0}), counter})};
  };
  return repeat(p, number(p, kI32, 3), {p.input(kI32, {n, n})}, step);
}

TEST_ALL_SIZES(While, FillsOneRowAtATime) {
  const Value x = matrix(p);
  const Shape row = {1, p.shape(x)[1]};
  const Step running_sum = [&](Value counter, const Values& state) {
    const Values start = {counter, number(p, kI32, 0)};
    const Value sum = p.compute(Add, {state[0], p.dynamic_slice(x, start, row)});
    return Values{sum, p.dynamic_update_slice(state[1], sum, start)};
  };
  const Values zeros = {p.splat({kF32}, row), p.splat({kF32}, p.shape(x))};
  return repeat(p, p.iota(kI32, {}, p.shape(x)[0]), zeros, running_sum);
}

TEST_ALL_SIZES(Case, TakesOneBranch) {
  const Value x = matrix(p);
  const Value index = with_number(p, Remainder, p.input(kI32), 3);
  return choose(p, index, {x, gelu(p, x)},
                {[](const Values& pair) { return Values{pair[1], pair[0]}; },
                 [&](const Values& pair) { return Values{p.compute(Add, pair), x}; },
                 [](const Values& pair) { return Values{pair[1], pair[1]}; }});
}

}  // namespace
}  // namespace tenon::testing
