// The gradient of attention, a head to a thread and a block of queries at a time, in memory that is
// linear in the length. Each query takes a lane, so all five products are the matmul microkernel,
// and the softmax needs no work across lanes.
#include <bit>
#include <cmath>

#include "graph/indexing.h"
#include "lower/fold.h"
#include "lower/generators.h"
#include "lower/microkernel.h"
#include "lower/nest.h"
#include "lower/transpose.h"

namespace tenon::lower {
namespace {

using enum ScalarOp;
using graph::kPanelWidth;

class AttentionGradientGenerator {
 public:
  AttentionGradientGenerator(Kernel& k, const graph::Op& op)
      : k_(k),
        op_(op),
        type_(k.type_of(op.results[0]).element),
        queries_(size(kQueries, 1)),
        keys_(size(kKeys, 1)),
        depth_(size(kKeys, 3)),
        width_(size(kValues, 3)),
        plan_(plan::plan_attention_gradient(
            {{size(kQueries, 0), size(kQueries, 2)}, queries_, keys_, depth_, width_, type_},
            k.target)),
        block_(plan_.block),
        padded_keys_(ceil_div(keys_, plan_.key_step) * plan_.key_step) {}

  plan::Plan generate() {
    run_in_parallel(k_, plan_.heads, [&](const Index& head) {
      head_ = head;
      const Matrix keys = copy_rows(kKeys, 0, padded_keys_),
                   values = copy_rows(kValues, 0, padded_keys_);
      const Matrix of_keys = zeros("of_keys", depth_), of_values = zeros("of_values", width_);
      k_.loop(0, ceil_div(queries_, block_), [&](const Dim& number) {
        take_block(number * block_, keys, values, of_keys, of_values);
      });
      store_rows(kKeys, of_keys, 0, keys_);
      store_rows(kValues, of_values, 0, keys_);
    });
    return plan_;
  }

 private:
  using Matrix = Product::Matrix;
  enum Operand : uint8_t { kQueries, kKeys, kValues, kIncoming, kScale, kBias };

  Dim size(Operand operand, int along) const {
    return k_.type_of(op_.operands[operand]).shape[along];
  }
  Index at(const Dim& row, const Dim& column) const { return {head_[0], row, head_[1], column}; }
  Value number(double value) { return k_.constant(Scalar::from_double(type_, value)); }

  const plan::RegisterTiles& tiles_for(const Dim& columns) const {
    return columns == depth_ ? plan_.by_depth : columns == width_ ? plan_.by_width : plan_.by_query;
  }

  // Its rows are as long as whole tiles of any kind.
  Matrix matrix(std::string name, const Dim& rows, const Dim& columns) {
    const int panels = std::ranges::max(tiles_for(columns), {}, &RegisterTile::panels).panels;
    const Dim spare =
        columns.is_constant() && columns.offset() % (panels * kPanelWidth) == 0 ? 0 : panels - 1;
    const loops::BufferId buffer = k_.scratch(
        std::move(name), type_, {rows, (ceil_div(columns, kPanelWidth) + spare) * kPanelWidth});
    return [=](const Dim& row, const Dim& column) { return Address{buffer, {row, column}}; };
  }

  void clear(const Matrix& into, const Dim& first, const Dim& end, const Dim& columns) {
    k_.loop(first, end, [&](const Dim& row) {
      for_each_vector(k_, ceil_div(columns, kPanelWidth) * kPanelWidth, kPanelWidth,
                      [&](const Dim& column) { k_.store(into(row, column), number(0)); });
    });
  }

  Matrix zeros(std::string name, const Dim& columns) {
    const Matrix sums = matrix(std::move(name), padded_keys_, columns);
    clear(sums, 0, padded_keys_, columns);
    return sums;
  }

  // A head's rows lie far apart. In the copy they are together, and those past the end are zeros.
  Matrix copy_rows(Operand operand, const Dim& first, const Dim& count) {
    const Dim columns = size(operand, 3), existing = min(count, size(operand, 1) - first);
    const Matrix copy = matrix(fmt::format("rows{}", int{operand}), count, columns);
    clear(copy, mod(columns, kPanelWidth) == 0 ? existing : 0, count, columns);
    k_.loop(0, existing, [&](const Dim& row) {
      for_each_vector(k_, columns, kPanelWidth, [&](const Dim& column) {
        k_.store(copy(row, column), k_.element(op_.operands[operand], at(first + row, column)));
      });
    });
    return copy;
  }

  void store_rows(Operand of, const Matrix& from, const Dim& first, const Dim& count) {
    k_.loop(0, count, [&](const Dim& row) {
      for_each_vector(k_, size(of, 3), kPanelWidth, [&](const Dim& column) {
        k_.store(k_.result(of), at(first + row, column), k_.load(from(row, column)));
      });
    });
  }

  // `count` rows of keys or values, times each of the block's rows: a lane to a query.
  Matrix by_query(std::string name, const Matrix& by_key, const Dim& count, const Matrix& block,
                  const Dim& depth) {
    const Dim squares = ceil_div(depth, kPanelWidth);
    const Matrix turned = matrix(name + "_factor", squares * kPanelWidth, block_);
    k_.loop(0, block_ / kPanelWidth, [&](const Dim& i) {
      k_.loop(0, squares, [&](const Dim& j) {
        const Dim row = i * kPanelWidth, column = j * kPanelWidth;
        transpose_square(
            k_, [&](const Dim& a, const Dim& b) { return k_.load(block(row + a, column + b)); },
            [&](const Dim& b, const Dim& a, Value x) { k_.store(turned(column + b, row + a), x); });
      });
    });
    const Matrix result = matrix(std::move(name), padded_keys_, block_);
    multiply_keys({by_key, turned, result, depth}, block_, count);
    return result;
  }

  void multiply_keys(Product product, const Dim& columns, const Dim& count) {
    product.panels = ceil_div(columns, kPanelWidth);
    const RegisterTile tile = tiles_for(columns)[0];
    multiply_across_panels(k_, product, {&tile, 1}, 0, count);
  }

  Value bias(const Dim& query, const Dim& key) {
    return k_.element(op_.operands[kBias],
                      {head_[0], head_[1], min(query, queries_ - 1), min(key, keys_ - 1)});
  }

  // Up to the last key that one of the block's queries sees.
  Dim keys_in_sight(const Dim& first) {
    if (op_.operands.size() <= kBias) return padded_keys_;
    const int lanes = k_.native_lanes(type_);
    const ElementType position = k_.facts().proves_at_most(keys_, INT32_MAX) ? kI32 : kI64;
    Fold end(k_, Maximum, position, lanes);
    k_.loop(first, min(first + block_, queries_), [&](const Dim& query) {
      for_each_vector(k_, keys_, lanes, [&](const Dim& key) {
        const Value offset = k_.element(op_.operands[kBias], {head_[0], head_[1], query, key});
        end.add(k_.compute(Select, {k_.compute(Equal, {offset, number(-HUGE_VAL)}),
                                    k_.constant({position}), k_.index_value(key + 1, position)}));
      });
    });
    const Dim tiles = ceil_div(k_.bind_index(end.across_lanes(), 0, keys_), plan_.key_step);
    return k_.bind_index(k_.index_value(tiles), 0, ceil_div(keys_, plan_.key_step)) *
           plan_.key_step;
  }

  // Turns scores into weights, and the weights' gradients into those of the scores.
  void through_softmax(const Dim& first, const Dim& first_lane, int lanes, const Matrix& scores,
                       const Matrix& gradients, const Dim& count) {
    const Dim real = min(count, keys_);
    const auto for_each_key = [&](const std::function<void(const Dim&, const Dim&)>& body) {
      k_.loop(0, real, [&](const Dim& key) {
        k_.vectorized(lanes, lanes, [&](const Dim& lane) { body(key, first_lane + lane); });
      });
    };
    const Value scale = k_.element(op_.operands[kScale], {});
    Fold largest(k_, Maximum, type_, lanes);
    for_each_key([&](const Dim& key, const Dim& lane) {
      Value logit = k_.compute(Multiply, {k_.load(scores(key, lane)), scale});
      if (op_.operands.size() > kBias) logit = k_.compute(Add, {logit, bias(first + lane, key)});
      k_.store(scores(key, lane), logit);
      largest.add(logit);
    });
    const Value is_blind = k_.compute(Equal, {largest.per_lane(), number(-HUGE_VAL)});
    const Value shift = k_.compute(Select, {is_blind, number(0), largest.per_lane()});
    Fold sum(k_, Add, type_, lanes), weighted(k_, Add, type_, lanes);
    for_each_key([&](const Dim& key, const Dim& lane) {
      const Value power =
          k_.compute(Exp, {k_.compute(Subtract, {k_.load(scores(key, lane)), shift})});
      k_.store(scores(key, lane), power);
      sum.add(power);
      weighted.add(k_.compute(Multiply, {power, k_.load(gradients(key, lane))}));
    });
    const Value share =
        k_.compute(Select, {is_blind, number(0), k_.compute(Divide, {number(1), sum.per_lane()})});
    const Value expected = k_.compute(Multiply, {weighted.per_lane(), share});
    for_each_key([&](const Dim& key, const Dim& lane) {
      const Value weight = k_.compute(Multiply, {k_.load(scores(key, lane)), share});
      const Value excess = k_.compute(Subtract, {k_.load(gradients(key, lane)), expected});
      k_.store(scores(key, lane), weight);
      k_.store(gradients(key, lane),
               k_.compute(Multiply, {k_.compute(Multiply, {weight, scale}), excess}));
    });
  }

  void take_block(const Dim& first, const Matrix& keys, const Matrix& values, const Matrix& of_keys,
                  const Matrix& of_values) {
    const Matrix queries = copy_rows(kQueries, first, block_),
                 incoming = copy_rows(kIncoming, first, block_);
    const Dim count = keys_in_sight(first);
    const Matrix weights = by_query("weights", keys, count, queries, depth_);
    const Matrix of_scores = by_query("of_scores", values, count, incoming, width_);
    const int lanes = 1 << std::countr_zero(static_cast<uint64_t>(block_));
    k_.loop(0, block_ / lanes, [&](const Dim& part) {
      through_softmax(first, part * lanes, lanes, weights, of_scores, count);
    });
    multiply_keys(
        {.left = weights, .right = incoming, .sums = of_values, .depth = block_, .depth_done = 1},
        width_, count);
    multiply_keys(
        {.left = of_scores, .right = queries, .sums = of_keys, .depth = block_, .depth_done = 1},
        depth_, count);

    const Matrix of_queries = matrix("of_queries", block_, depth_);
    k_.loop(0, max(1, ceil_div(count, plan_.keys_at_once)), [&](const Dim& part) {
      const Dim start = part * plan_.keys_at_once;
      const Product product = {
          .left = [&](const Dim& query, const Dim& key) { return of_scores(start + key, query); },
          .right = [&](const Dim& key, const Dim& column) { return keys(start + key, column); },
          .sums = of_queries,
          .depth = k_.facts().simplify(min(plan_.keys_at_once, count - start)),
          .panels = ceil_div(depth_, kPanelWidth),
          .depth_done = part};
      multiply(k_, product, tiles_for(depth_), 0, block_);
    });
    store_rows(kQueries, of_queries, first, min(block_, queries_ - first));
  }

  Kernel& k_;
  const graph::Op& op_;
  ElementType type_;
  Dim queries_, keys_, depth_, width_;
  plan::AttentionGradientPlan plan_;
  int64_t block_;  // of queries
  Dim padded_keys_;
  Index head_;
};

}  // namespace

plan::Plan generate_attention_gradient(Kernel& k, const graph::Op& gradient) {
  return AttentionGradientGenerator(k, gradient).generate();
}

}  // namespace tenon::lower
