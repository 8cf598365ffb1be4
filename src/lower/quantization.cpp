#include "lower/quantization.h"

#include <limits>

#include "lower/fold.h"
#include "lower/generators.h"
#include "lower/math/expr.h"
#include "lower/nest.h"

namespace tenon::lower {
namespace {

using graph::kGroupSize;
using math::Expr;

constexpr double kLargestByte = 127;
// Adding this leaves a float rounded to an integer, in its low bits.
constexpr double kRounder = 0x1.8p23;

Expr across_lanes(Kernel& k, ScalarOp op, Expr x) {
  Fold total(k, op, x.element(), kGroupSize);
  k.vectorized(kGroupSize, kGroupSize, [&](const Dim&) { total.add(x.value()); });
  return x.with(total.across_lanes());
}

// Lanes past `active` are zero.
Expr load_group(Kernel& k, const Dim& active, const std::function<Value(const Dim&)>& element) {
  Value x = loops::kNoValue;
  k.vectorized(kGroupSize, active, [&](const Dim& lane) { x = element(lane); });
  Expr group(k, k.splat(x, kGroupSize));
  if (active == kGroupSize) return group;
  k.vectorized(kGroupSize, kGroupSize, [&](const Dim& lane) {
    group = select(Expr(k, k.index_value(lane - active, kI32)) < 0, group, group.like(0));
  });
  return group;
}

// The steps of each run go to so many words in turn.
Value deal(Kernel& k, Value bytes, int words) {
  const int run = graph::kWordBytes * words;
  std::vector<int> picks(kGroupSize);
  for (int i = 0; i < kGroupSize; ++i)
    picks[i] = i / run * run + i % graph::kWordBytes * words + i % run / graph::kWordBytes;
  return words == 1 ? bytes : k.shuffle({bytes}, std::move(picks));
}

void store_group(Kernel& k, const graph::Layout& layout, const Index& group, Expr x) {
  // As integers, magnitudes are in the same order, with NaN above all.
  const Expr largest = across_lanes(k, ScalarOp::Maximum, abs(x).as(kI32)).as(kF32);
  Expr scale = max(largest / kLargestByte, double{std::numeric_limits<float>::min()});
  Expr steps = x * (scale.like(1) / scale);
  for (int plane = 0; plane < layout.quantized_bits / 8; ++plane) {
    const auto store = [&](const Dim& word, Expr value) {
      k.store(k.result(0), join(group, {plane * graph::kRowPlaneWords + word}), value.value());
    };
    const Expr rounded =
        plane == 0 ? multiply_add(x, scale.like(1) / scale, kRounder) : steps + kRounder;
    const Expr integers = rounded.as(kI32) - rounded.like(kRounder).as(kI32);
    const Expr words =
        x.with(k.reinterpret(deal(k, integers.to(kI8).value(), layout.interleave), kI32));
    k.vectorized(graph::kRowScaleWord, graph::kRowScaleWord,
                 [&](const Dim& lane) { store(lane, words); });
    store(graph::kRowScaleWord, scale.as(kI32));
    store(graph::kRowSumWord, across_lanes(k, ScalarOp::Add, integers));
    // What is left is at most half a step.
    steps = (steps - (rounded - kRounder)) * (2 * kLargestByte);
    scale = scale / (2 * kLargestByte);
  }
}

}  // namespace

plan::Plan generate_quantize(Kernel& k, const graph::Op& copy) {
  const graph::Type& type = k.type_of(copy.results[0]);
  TENON_ASSERT(type.is_quantized() && type.layout.kind == graph::Layout::RowMajor);
  const Shape matrix = type.matrix_shape();
  const auto depth_axes = type.shape.begin() + type.layout.batch_rank + type.layout.row_rank;
  const Shape batch(type.shape.begin(), type.shape.begin() + type.layout.batch_rank);
  const Shape rows(type.shape.begin() + type.layout.batch_rank, depth_axes);
  const Shape depth(depth_axes, type.shape.end());
  plan::NestPlan plan =
      plan::plan_quantize({matrix[0], matrix[1], ceil_div(matrix[2], kGroupSize)});
  run_in_parallel(k, plan.nest, [&](const Index& group) {
    const Index row = join(delinearize(group[0], batch), delinearize(group[1], rows));
    const Dim first = group[2] * kGroupSize;
    const Dim active = k.facts().simplify(min(kGroupSize, matrix[2] - first));
    store_group(k, type.layout, group, load_group(k, active, [&](const Dim& lane) {
                  return k.element(copy.operands[0], join(row, delinearize(first + lane, depth)));
                }));
  });
  return plan;
}

Value dequantize(Kernel& k, const Kernel::Origin& element) {
  const graph::Type& type = element.type;
  const Index at = type.panel_index(element.index), place = type.stored_index(element.index);
  const auto shifted = [&](const Dim& word, const Dim& bits) {
    return compute(ScalarOp::ShiftRightZero,
                   Expr(k, k.load(element.buffer, {place[0], place[1], place[2], word})),
                   Expr(k, k.index_value(bits, kI32)));
  };
  const Dim byte = 8 * mod(floor_div(at[2], type.layout.interleave), graph::kWordBytes);
  if (type.layout.kind == graph::Layout::RowMajor) {
    const auto plane = [&](int64_t first) {
      return shifted(first + place[3], byte).to(kI8).to(kF32) *
             shifted(first + graph::kRowScaleWord, 0).as(kF32);
    };
    Expr sum = plane(0);
    for (int i = 1; i < type.layout.quantized_bits / 8; ++i)
      sum = sum + plane(i * graph::kRowPlaneWords);
    return sum.to(type.element).value();
  }
  const Expr integer =
      type.layout.quantized_bits == 8
          ? shifted(place[3], byte).to(kI8)
          : (shifted(place[3], byte + 4 * mod(floor_div(at[2], 4), 2)) & 15) - kNibbleOffset;
  const Expr scale = shifted(floor_div(mod(at[1], graph::kPanelWidth), 2), 16 * mod(at[1], 2))
                     << 16;
  return (integer.to(kF32) * scale.as(kF32)).to(type.element).value();
}

}  // namespace tenon::lower
