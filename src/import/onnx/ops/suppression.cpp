// NonMaxSuppression.
#include <cmath>

#include "import/common/control_flow.h"
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/selection.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// A candidate meets this many of the boxes that are kept at a time, in vectors.
constexpr int64_t kKeptAtOnce = 64;

// From [batch, boxes, 4] to the same with the low ends of both sides, and then the high ones.
Expr box_corners(const Node& node, Expr boxes) {
  const Expr a = slice(boxes, 2, 0, 2), b = slice(boxes, 2, 2, 2);
  if (node.flag("center_point_box")) return concatenate({a - b / 2, a + b / 2}, 2);
  return concatenate({minimum(a, b), maximum(a, b)}, 2);
}

// Of one box, [4], with each of several, [4, n].
Expr intersection_over_union(Expr box, Expr others) {
  Expr shared = box.like(1), own = shared, other = shared;
  for (const int side : {0, 1}) {
    const Expr low = index_along(box, 0, side), high = index_along(box, 0, side + 2);
    const Expr lows = index_along(others, 0, side), highs = index_along(others, 0, side + 2);
    shared = shared * maximum(minimum(highs, high) - maximum(lows, low), 0);
    own = own * (high - low);
    other = other * (highs - lows);
  }
  return shared / (own + other - shared);
}

// Whether the box overlaps none of the first `count` of those kept by more than the threshold.
Expr stands_apart(Expr box, Expr kept, Expr count, Expr threshold) {
  Builder& builder = box.builder();
  const auto goes_on = [&](Expr block, const Exprs& so_far) {
    return so_far[0] & (block * kKeptAtOnce < count);
  };
  const auto compare = [&](Expr block, const Exprs&) -> Exprs {
    const Expr first = block * kKeptAtOnce;
    const Values corner = values_of({first.like(0), first});
    const Expr others = kept.with(builder.dynamic_slice(kept.value(), corner, {4, kKeptAtOnce}));
    const Expr is_kept =
        iota(builder, {kKeptAtOnce}, axis(0), kI32) < minimum(count - first, kKeptAtOnce).to(kI32);
    const Expr overlaps = is_kept & (intersection_over_union(box, others) > threshold);
    return {reduce(ScalarOp::Maximum, overlaps.to(kI32), {0}) == 0};
  };
  return iterate(builder, {full(builder, {}, 1, kBool)}, goes_on, compare)[0];
}

// Which boxes to keep. A row of `ranked`, [rows, ranks, 4], has `counts` of them, the best first.
Expr keep_best_boxes(Expr ranked, Expr counts, Expr most, Expr threshold) {
  Builder& builder = ranked.builder();
  const Dim rows = ranked.size(0), ranks = ranked.size(1);
  const Expr all = reshape(ranked, {rows * ranks, 4});
  const auto thin_row = [&](Expr row, const Exprs& state) -> Exprs {
    const Expr length = take(counts, 0, row);
    const auto goes_on = [&](Expr rank, const Exprs& now) {
      return (rank < length) & (now[2] < most);
    };
    const auto consider = [&](Expr rank, const Exprs& now) -> Exprs {
      const Expr keeps = now[0], kept = now[1], count = now[2];
      const Expr position = row * number(row, ranks) + rank, box = take(all, 0, position);
      const Expr stays = stands_apart(box, kept, count, threshold);
      return {put(keeps, 0, position, stays), put(kept, 1, count, box), count + stays.to(kI64)};
    };
    const Exprs last = iterate(builder, join(state, {row.like(0)}), goes_on, consider);
    return {last[0], last[1]};
  };
  const Exprs start = {full(builder, {rows * ranks}, 0, kBool),
                       full(builder, {4, ranks + kKeptAtOnce}, 0, ranked.element())};
  return repeat(builder, rows, start, thin_row)[0];
}

// Most boxes score too low, so the candidates of each class are counted and ranked first.
Exprs non_max_suppression(Node& node) {
  const Expr scores = node.input(1, 3);
  const Dim batch = scores.size(0), classes = scores.size(1), box_count = scores.size(2);
  const Expr corners = box_corners(node, node.input_of_shape(0, {batch, box_count, 4}));
  const Expr most = node.has(2) ? node.scalar(2).to(kI64) : iota(node.builder, {}, 0);
  const Expr threshold = node.has(3) ? node.scalar(3) : scores.like(0);
  require_all(node, ~((threshold < 0) | (threshold > 1)),
              "has an iou_threshold that is not from 0 to 1");

  const Expr is_candidate = node.has(4) ? scores > node.scalar(4) : ~is_nan(scores);
  const Expr counts = ravel(reduce(ScalarOp::Add, is_candidate.to(kI32), {2})).to(kI64);
  const Dim ranks = node.translator.sizes_of(
      node, maximum(reduce(ScalarOp::Maximum, counts, {0}), 0), "candidates")[0];
  node.require_at_most(0, ranks, "finds {1} candidates");
  node.require_at_most(ranks, box_count, "finds {0} candidates among {1} boxes");
  const Expr order = best_positions(select(is_candidate, scores, -HUGE_VAL), 2, ranks, true);
  const Shape shape = order.shape(), with_corners = join(shape, {4});
  const Expr ranked =
      gather(corners, {axis(0), 0, axis(3)}, 1, broadcast(order, with_corners, {0, 1, 2}));

  const Expr keeps =
      keep_best_boxes(reshape(ranked, {batch * classes, ranks, 4}), counts, most, threshold);
  const Expr positions = measured_true_positions(node, keeps);
  Exprs columns = coordinates(positions, shape);
  columns[2] = gather_along(ravel(order), 0, positions).to(kI64);
  return {stack(columns, 1)};
}

constexpr OpDefinition kSuppressionOps[] = {
    {"NonMaxSuppression", non_max_suppression, 5, "center_point_box", OpDefinition::WidenedFloats},
};

}  // namespace

OpFamily suppression_ops() { return kSuppressionOps; }

}  // namespace tenon::onnx
