// Attention for a panel or two of queries at a time, whose scores never leave the worker's cache.
//
// With enough queries, each takes a lane: both products are then the matmul microkernel on keys and
// values as they lie, and the softmax needs no work across lanes. With few, as when decoding, the
// queries go one by one and the lanes take keys.
#include <functional>
#include <span>
#include <string_view>

#include "graph/indexing.h"
#include "lower/attention_parts.h"
#include "lower/attention_steps.h"
#include "lower/generators.h"
#include "lower/microkernel.h"

namespace tenon::lower {
namespace {

using InLanes = plan::AttentionPlan::InLanes;

class WholeAttention : AttentionSteps {
 public:
  explicit WholeAttention(const AttentionSteps& steps) : AttentionSteps(steps) {}

  void generate() {
    const InLanes& widest = plan_.in_lanes[0];
    run_tasks_if(1 - is_split(), plan_.groups, [&](const Index& group) {
      batch_.assign(group.begin(), group.end() - 1);
      k_.guard(
          {queries_ - widest.lanes}, [&] { attend_in_lanes(group.back() * widest.lanes, widest); },
          [&] { attend_to_few(std::span(plan_.in_lanes).subspan(1)); });
    });
  }

 private:
  // All of the queries, in the first of these ways that they fill.
  void attend_to_few(std::span<const InLanes> ways) {
    if (ways.empty()) return k_.loop(0, queries_, [&](const Dim& query) { attend_alone(query); });
    const int lanes = ways[0].lanes;
    const auto by_groups = [&] {
      k_.loop(0, ceil_div(queries_, lanes),
              [&](const Dim& group) { attend_in_lanes(group * lanes, ways[0]); });
    };
    k_.guard({queries_ - lanes}, by_groups, [&] { attend_to_few(ways.subspan(1)); });
  }

  // The last tile repeats the last row, so the sums have a tile's rows to spare.
  void multiply_panel(RegisterTile tile, const Dim& rows, Product product) {
    product.left = [&rows, left = product.left](const Dim& row, const Dim& step) {
      return left(min(row, rows - 1), step);
    };
    product.panels = tile.panels;
    multiply(k_, product, {&tile, 1}, 0, ceil_div(rows, tile.rows) * tile.rows);
  }

  static Product::Matrix rows_of(loops::BufferId buffer, const Dim& first = 0) {
    return [=](const Dim& row, const Dim& lane) { return Address{buffer, {first + row, lane}}; };
  }

  // A head's rows lie far apart, among those of the other heads, so the processor does not fetch
  // them.
  void ask_for_rows(size_t operand, const Dim& first, int64_t count) {
    const int64_t line = plan::kCacheLine / k_.type_of(op_.operands[operand]).element.bytes();
    if (!has_dense_rows(operand)) return;
    k_.loop(0, count, [&](const Dim& row) {
      k_.loop(0, ceil_div(size(operand, 1), line), [&](const Dim& part) {
        const Address ahead = address(operand, first + row, part * line);
        k_.prefetch(ahead.buffer, ahead.index);
      });
    });
  }

  void score(RegisterTile tile, const KeyRange& keys, loops::BufferId queries,
             loops::BufferId scores) {
    multiply_panel(
        tile, keys.count,
        {.left = [&](const Dim& i, const Dim& step) { return address(1, keys.first + i, step); },
         .right = rows_of(queries),
         .sums = rows_of(scores),
         .depth = depth_,
         .before_tile =
             [&](const Dim& number, const Dim& panel) {
               if (panel == 0) ask_for_rows(1, keys.first + (number + 2) * tile.rows, tile.rows);
             }});
  }

  // Each tile reads a few features of every value, so values go a cacheful at a time.
  void average(RegisterTile tile, const KeyRange& keys, loops::BufferId weights,
               loops::BufferId outputs) {
    const int64_t at_once = plan_.values_at_once;
    const auto tiles = static_cast<int64_t>(graph::estimate(ceil_div(width_, tile.rows)));
    const int64_t share = ceil_div(at_once, tiles).offset();
    k_.loop(0, max(1, ceil_div(keys.count, at_once)), [&](const Dim& block) {
      const Dim first = block * at_once;
      multiply_panel(
          tile, width_,
          {.left = [&](const Dim& feature,
                       const Dim& i) { return address(2, keys.first + first + i, feature); },
           .right = rows_of(weights, first),
           .sums = rows_of(outputs),
           .depth = k_.facts().simplify(min(at_once, keys.count - first)),
           .depth_done = block,
           .before_tile =
               [&](const Dim& number, const Dim& panel) {
                 if (panel == 0)
                   ask_for_rows(2, keys.first + first + at_once + number * share, share);
               }});
    });
  }

  // The last group moves back to be whole, and stores only the queries that are its own.
  void attend_in_lanes(const Dim& first_own, const InLanes& way) {
    const int lanes = way.lanes;
    const Dim first = k_.facts().simplify(min(first_own, queries_ - lanes));
    const auto scratch = [&](std::string_view name, const Dim& rows) {
      return k_.scratch(fmt::format("{}{}", name, lanes), accumulator_, {rows, lanes});
    };
    const Spread spread = {true, lanes, first, scratch("scores", keys_ + way.of_keys.rows)};
    const loops::BufferId queries = scratch("queries", depth_);
    const loops::BufferId outputs = scratch("outputs", width_ + way.of_features.rows);

    const auto for_each_row = [&](const Dim& rows,
                                  const std::function<void(const Dim&, const Dim&)>& body) {
      k_.loop(0, rows, [&](const Dim& row) {
        k_.vectorized(lanes, lanes, [&](const Dim& lane) { body(row, lane); });
      });
    };

    for_each_row(depth_, [&](const Dim& step, const Dim& lane) {
      k_.store(queries, {step, lane}, read(0, first + lane, step));
    });
    const KeyRange keys = visible_keys(spread);
    score(way.of_keys, keys, queries, spread.scores);
    const Value scale = inverse(softmax(spread, keys).sum);
    average(way.of_features, keys, spread.scores, outputs);
    for_each_row(width_, [&](const Dim& feature, const Dim& lane) {
      k_.store(outputs, {feature, lane}, scaled(k_.load(outputs, {feature, lane}), scale));
    });
    k_.loop(first_own - first, lanes, [&](const Dim& lane) {
      finish(first + lane, [&](const Dim& feature) { return k_.load(outputs, {feature, lane}); });
    });
  }

  void attend_alone(const Dim& query) {
    const Spread spread = alone(query, keys_);
    const loops::BufferId outputs = k_.scratch("row_outputs", accumulator_, {width_});
    const Value scale = inverse(weigh_values(spread, visible_keys(spread), outputs, false).sum);
    finish(query, [&](const Dim& feature) { return scaled(k_.load(outputs, {feature}), scale); });
  }
};

}  // namespace

plan::Plan generate_attention(Kernel& k, const graph::Op& attention) {
  const AttentionSteps steps(k, attention);
  const plan::AttentionPlan::Phase phase = steps.attention_plan().steps[k.phase];
  if (steps.attention_plan().split) {
    AttentionInParts parts(steps);
    if (phase != plan::AttentionPlan::Whole) parts.generate(phase);
  }
  if (phase == plan::AttentionPlan::Whole) WholeAttention(steps).generate();
  return steps.attention_plan();
}

}  // namespace tenon::lower
