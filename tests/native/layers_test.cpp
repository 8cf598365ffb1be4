// Groups of ops that become one kernel.
#include <gtest/gtest.h>

#include "tests/native/all_sizes.h"

namespace tenon::testing {
namespace {

using enum ScalarOp;

Value activations(Program& p) { return p.input(kF32, {p.size(), p.fixed_size()}); }

TEST_ALL_SIZES(Rows, SoftmaxOfRows) { return {softmax(p, p.input(kF32, {p.size(), p.size()}), 1)}; }
TEST_ALL_SIZES(Rows, SoftmaxOfColumns) {
  return {softmax(p, p.input(kF32, {p.size(), p.size()}), 0)};
}
TEST_ALL_SIZES(Rows, SoftmaxOfLongRows) {
  return {softmax(p, p.input(kF32, {3, 200 * p.size()}), 1)};
}
TEST_ALL_SIZES(Rows, RmsNorm) {
  return {normalize(p, p.input(kF32, {2, p.size(), p.size()}), false)};
}

TEST_ALL_SIZES(Rows, LayerNormOfAResidualThatIsKept) {
  const Value x = activations(p);
  const Value sum = p.compute(Add, {x, p.input(kF32, p.shape(x))});
  return {sum, add_along_rows(p, normalize(p, sum, true), p.weight(kF32, {p.shape(x)[1]}))};
}

TEST_ALL_SIZES(Rows, ANormOverwritesItsInput) {
  const Value x = p.input(kF32, {p.size(), p.size()});
  p.donate(x, 0);
  return {normalize(p, x, true), reduce(p, Add, x, {1})};
}

TEST_ALL_SIZES(Rows, RotaryPositions) {
  const Shape half = {p.size(), p.size()};
  const Value x = p.input(kF32, {half[0], 2 * half[1]});
  const Value turned = p.concatenate(
      {p.compute(Negate, {p.slice(x, {0, half[1]}, half)}), p.slice(x, {0, 0}, half)}, 1);
  const Value angle = p.convert(position(p, p.shape(x), 0), kF32);
  return {p.compute(Add, {p.compute(Multiply, {x, p.compute(Cos, {angle})}),
                          p.compute(Multiply, {turned, p.compute(Sin, {angle})})})};
}

Value sum_of_neighbours(Program& p, Value image, const Shape& inside) {
  Value sum = p.slice(image, {0, 0}, inside);
  for (int k = 1; k < 9; ++k) sum = p.compute(Add, {sum, p.slice(image, {k / 3, k % 3}, inside)});
  return sum;
}

TEST_ALL_SIZES(Stencils, AddedToWhatTheyOverwrite) {
  const Shape shape = {p.size(), p.size()};
  const Value total = p.input(kI32, shape), image = p.input(kI32, {shape[0] + 2, shape[1] + 2});
  p.donate(total, 0);
  return {p.compute(Add, {total, sum_of_neighbours(p, image, shape)})};
}

TEST_ALL_SIZES(Stencils, OfAPaddedImage) {
  const Shape shape = {p.size(), p.size()};
  const Value padded = pad(p, p.input(kF32, shape), number(p, kF32, 2), {1, 1}, {1, 1}, {1, 1});
  return {sum_of_neighbours(p, padded, shape)};
}

TEST_ALL_SIZES(Stencils, InSeveralTiles) {
  const Shape shape = {6 + p.size(), 2000};
  return {sum_of_neighbours(p, p.input(kF32, {shape[0] + 2, shape[1] + 2}), shape)};
}

TEST_ALL_SIZES(Rows, MoreOpsAndResultsThanOneKernelTakes) {
  Values chain = {p.input(kI32, {p.size(), 3})};
  for (int k = 1; k < 260; ++k) {
    chain.push_back(p.compute(k % 2 == 0 ? Add : Xor, {chain.back(), chain[k * 7 / 8]}));
  }
  return {chain.end() - 15, chain.end()};
}

TEST_ALL_SIZES(Windows, PoolingOfAPaddedImage) {
  const Shape shape = {p.size(), p.size()};
  const Value padded =
      pad(p, p.input(kF32, shape), identity(p, Maximum, kF32), {1, 1}, {1, 1}, {1, 1});
  const Value windows = p.view(padded, {ceil_div(shape[0], 2), ceil_div(shape[1], 2), 3, 3},
                               {2 * axis(0) + axis(2), 2 * axis(1) + axis(3)});
  return {reduce(p, Maximum, windows, {2, 3})};
}

TEST_ALL_SIZES(Windows, ConvolutionOfAPaddedImage) {
  const Shape shape = {p.size(), p.size(), 3};
  const Value padded =
      pad(p, p.input(kF32, shape), number(p, kF32, 0), {1, 1, 0}, {1, 1, 0}, {1, 1, 1});
  const Value windows = p.view(padded, {shape[0], shape[1], 3, 3, 3},
                               {axis(0) + axis(2), axis(1) + axis(3), axis(4)});
  const Value filters = p.weight(kF32, {3, 3, 3, p.fixed_size()});
  return {p.dot(windows, filters, {{}, {}, {2, 3, 4}, {0, 1, 2}}, kF32)};
}

TEST_ALL_SIZES(Dense, WithBiasActivationAndResidual) {
  const Value x = activations(p);
  return {p.compute(Add, {x, dense(p, gelu(p, dense(p, x, 3 * p.fixed_size())), p.shape(x)[1])})};
}

TEST_ALL_SIZES(Dense, OfALargeWeight) {
  return {gelu(p, dense(p, p.input(kF32, {p.size(), 530}), 131))};
}

// Each width calls for another shape of register tile.
TEST_ALL_SIZES(Dense, OfWidthsThatTilesCoverUnevenly) {
  const Value x = p.input(kF32, {40 + 3 * p.size(), 270});
  return {gelu(p, dense(p, x, 9 * 16)), dense(p, x, 10 * 16 - 1), dense(p, x, 23 * 16 + 5)};
}

TEST_ALL_SIZES(Dense, OverwritesItsResidualThoughItIsDeep) {
  const Value residual = activations(p);
  p.donate(residual, 0);
  const Value x = p.input(kF32, {p.shape(residual)[0], 1100});
  return {p.compute(Add, {residual, dense(p, x, p.shape(residual)[1])})};
}

TEST_ALL_SIZES(Dense, Gated) {
  const Value x = activations(p);
  const Dim width = 5 * p.fixed_size();
  return {p.compute(Multiply, {p.compute(Logistic, {dense(p, x, width)}), dense(p, x, width)})};
}

TEST_ALL_SIZES(Dense, WidensANarrowWeight) {
  const Value x = activations(p);
  const Shape shape = {p.shape(x)[1], 5 * p.fixed_size()};
  return {matmul(p, x, p.convert(p.weight(kBF16, shape), kF32)),
          matmul(p, x, p.weight(kF16, shape))};
}

TEST_ALL_SIZES(Dense, SplitsItsResultIntoHeads) {
  const Value x = activations(p);
  const Dim width = p.fixed_size();
  return {p.transpose(p.reshape(dense(p, x, 3 * width), {p.shape(x)[0], 3, width}), {1, 0, 2})};
}

TEST_ALL_SIZES(Dense, OneWeightServesAGatherAndBothProducts) {
  const Value tokens = p.input(kI32, {p.size()});
  const Value table = p.weight(kF32, {7 * p.fixed_size(), 2 * p.fixed_size()});
  const Value logits = p.dot(take(p, table, tokens, 0), table, {{}, {}, {1}, {1}}, kF32);
  return {logits, matmul(p, softmax(p, with_number(p, Multiply, logits, 0.125), 1), table)};
}

TEST_ALL_SIZES(Dense, APackedWeightServesEveryOtherKindOfOp) {
  const Value x = p.input(kF32, {p.size(), 19});
  const Value w = p.weight(kF32, {19, 35});
  const Value rows = p.input(kI32, {p.shape(x)[0]});
  const Value y = matmul(p, x, w);
  const Step step = [&](Value, const Values& state) { return Values{gelu(p, state[0])}; };
  const auto hand_on = [](const Values& values) { return values; };
  return {w,
          put(p, w, rows, y, 0, graph::Scatter::Drop),
          reduce(p, Add, w, {0}),
          scan(p, Maximum, w, 1, false),
          sort(p, {w}, 1)[0],
          p.concatenate({w, y}, 0),
          pad(p, w, number(p, kF32, 0), {1, 1}, {1, 1}, {1, 1}),
          repeat(p, number(p, kI32, 2), {w}, step)[0],
          choose(p, p.input(kI32), {w}, {hand_on, std::bind_front(step, w)})[0]};
}

using Mask = std::function<std::optional<Value>(const Dim& queries, const Dim& keys)>;

Values heads(Program& p, const Mask& mask, double hidden_score = -1e9, int more_keys = 0) {
  const Dim queries = p.size();
  const Dim keys = p.size() + more_keys;
  const Dim depth = p.fixed_size();
  const Value q = p.input(kF32, {2, queries, depth});
  const Value k = p.input(kF32, {2, keys, depth});
  const Value v = p.input(kF32, {2, keys, p.fixed_size()});
  return {attention(p, q, k, v, mask(queries, keys), hidden_score)};
}

std::nullopt_t no_mask(const Dim&, const Dim&) { return std::nullopt; }

Mask causal(Program& p, std::optional<Value> offset = {}) {
  return [&p, offset](const Dim& q, const Dim& k) { return causal_mask(p, q, k, offset); };
}

Values gradients_of_heads(Program& p, ElementType type, const Mask& mask, int more = 0) {
  const Dim queries = p.size() + more, keys = p.size() + more;
  const Dim depth = p.fixed_size(), width = p.size();
  Values operands = {p.input(type, {2, queries, 2, depth}), p.input(type, {2, keys, 2, depth}),
                     p.input(type, {2, keys, 2, width}), p.input(type, {2, queries, 2, width}),
                     number(p, type, 0.125)};
  if (const std::optional<Value> is_visible = mask(queries, keys)) {
    const Value bias = p.compute(
        Select, {*is_visible, p.input(type, {queries, keys}), number(p, type, -INFINITY)});
    operands.push_back(p.broadcast(bias, {2, 2, queries, keys}, {2, 3}));
  }
  return p.append(graph::AttentionGradient{}, operands,
                  {p.type(operands[0]), p.type(operands[1]), p.type(operands[2])});
}

TEST_ALL_SIZES(AttentionGradient, WithNoMask) { return gradients_of_heads(p, kF32, no_mask); }
TEST_ALL_SIZES(AttentionGradient, CausalOverSeveralBlocks) {
  return gradients_of_heads(p, kF32, causal(p), 97);
}
TEST_ALL_SIZES(AttentionGradient, OfF64WhereWholeRowsAreHidden) {
  return gradients_of_heads(p, kF64, causal(p, number(p, kI32, -3)));
}

TEST_ALL_SIZES(Attention, WithNoMask) { return heads(p, no_mask); }
TEST_ALL_SIZES(Attention, OverManyKeys) { return heads(p, no_mask, 0, 600); }
TEST_ALL_SIZES(Attention, Causal) { return heads(p, causal(p)); }
TEST_ALL_SIZES(Attention, CausalByInfinity) { return heads(p, causal(p), -INFINITY); }
TEST_ALL_SIZES(Attention, CausalByAWeakMaskThatStillCounts) { return heads(p, causal(p), -2); }
TEST_ALL_SIZES(Attention, AtAnyOffset) { return heads(p, causal(p, p.input(kI32)), -1e9, 70); }

TEST_ALL_SIZES(Attention, WhereWholeRowsAreHidden) {
  return heads(p, causal(p, number(p, kI32, -2)));
}
TEST_ALL_SIZES(Attention, WhereWholeRowsAreNaN) {
  return heads(p, causal(p, number(p, kI32, -2)), -INFINITY);
}

TEST_ALL_SIZES(Attention, WithAMaskFromData) {
  return heads(p, [&](const Dim& q, const Dim& k) { return p.input(kBool, {q, k}); });
}

TEST_ALL_SIZES(Attention, WithAMaskOfTheKeysThatWasSpreadOverTheQueries) {
  return heads(p, [&](const Dim& q, const Dim& k) {
    const Value is_padding = p.broadcast(p.input(kBool, {k}), {q, k}, {1});
    return p.compute(Not, {is_padding});
  });
}

TEST_ALL_SIZES(Attention, WithAConstantMaskAndBias) {
  const int64_t length = p.fixed_size();
  const auto table = [&](ElementType element) {
    return p.broadcast(p.constant(p.random.tensor(element, {length, 5})), {1, length, 5}, {1, 2});
  };
  const Shape keys = {1, 5, p.size()};
  const Value scores =
      p.dot(p.input(kF32, {1, length, keys[2]}), p.input(kF32, keys), {{0}, {0}, {2}, {2}}, kF32);
  const Value logits = p.compute(
      Select, {table(kBool), p.compute(Add, {scores, table(kF32)}), number(p, kF32, -1e9)});
  return {matmul(p, softmax(p, logits, 2), p.input(kF32, keys))};
}

TEST_ALL_SIZES(Attention, InASlidingWindow) {
  return heads(p, [&](const Dim& q, const Dim& k) {
    const Value too_old = causal_mask(p, q, k, number(p, kI32, -5));
    return p.compute(And, {causal_mask(p, q, k), p.compute(Not, {too_old})});
  });
}

TEST_ALL_SIZES(Attention, OfGroupedHeads) {
  const Dim length = p.size();
  const Dim depth = p.fixed_size();
  const auto shared = [&] {
    const Value x = p.input(kF32, {2, length, depth});
    return p.reshape(p.broadcast(x, {2, 3, length, depth}, {0, 2, 3}), {6, length, depth});
  };
  const Value q = p.transpose(p.input(kF32, {length, 6, depth}), {1, 0, 2});
  const Value mixed = attention(p, q, shared(), shared(), causal_mask(p, length, length));
  return {p.reshape(p.transpose(mixed, {1, 0, 2}), {length, 6 * depth})};
}

TEST_ALL_SIZES(Attention, OfF64) {
  const Shape shape = {p.size(), p.size()};
  const Value visible = causal_mask(p, shape[0], shape[0]);
  return {attention(p, p.input(kF64, shape), p.input(kF64, shape), p.input(kF64, shape), visible)};
}

TEST_ALL_SIZES(Attention, OfNarrowKeysAndValuesThatAreStoredTransposed) {
  const Shape stored = {p.size(), p.size()};
  const auto cache = [&] { return p.convert(p.transpose(p.input(kBF16, stored), {1, 0}), kF32); };
  return {attention(p, p.input(kF32, {p.size(), stored[0]}), cache(), cache())};
}

TEST_ALL_SIZES(Attention, WithAnAddedBias) {
  const Dim queries = p.size();
  const Shape keys = {p.size(), p.fixed_size()};
  const Value scores =
      p.dot(p.input(kF32, {queries, keys[1]}), p.input(kF32, keys), {{}, {}, {1}, {1}}, kF32);
  const Value bias = p.compute(
      Select, {p.input(kBool, {keys[0]}), p.input(kF32, {keys[0]}), number(p, kF32, -1e9)});
  return {matmul(p, softmax(p, add_along_rows(p, scores, bias), 1), p.input(kF32, keys))};
}

TEST_ALL_SIZES(Attention, ReadsACacheThatItJustUpdated) {
  const Dim capacity = p.size();
  const Shape token = {2, 1, p.fixed_size()};
  const Value place = p.input(kI32);
  const Value zero = number(p, kI32, 0);
  Values results;
  for (int k = 0; k < 2; ++k) {
    const Value cache = p.input(kF32, {2, capacity, token[2]});
    p.donate(cache, k);
    results.push_back(p.dynamic_update_slice(cache, p.input(kF32, token), {zero, place, zero}));
  }
  const Value visible = causal_mask(p, 1, capacity, place);
  return join(results, {attention(p, p.input(kF32, token), results[0], results[1], visible)});
}

}  // namespace
}  // namespace tenon::testing
