// Attention for a panel or two of queries at a time, whose scores never leave the worker's cache.
//
// With enough queries, each takes a lane: both products are then the matmul microkernel on keys and
// values as they lie, and the softmax needs no work across lanes. With few, as when decoding, the
// queries go one by one and the lanes take keys.
#include <cfloat>

#include "graph/indexing.h"
#include "lower/attention_mask.h"
#include "lower/fold.h"
#include "lower/generators.h"
#include "lower/microkernel.h"
#include "lower/nest.h"
#include "lower/prefetch.h"

namespace tenon::lower {
namespace {

using enum ScalarOp;
using InLanes = plan::AttentionPlan::InLanes;

struct KeyRange {
  Dim first, count;
};

struct Weights {
  Value largest_logit, sum;
};

// What the parts of split keys leave, for each head, query and part.
struct Parts {
  loops::BufferId ranges;  // for each head and query: its first visible key, and their count
  loops::BufferId largest_logits, sums, outputs;
};

// How a group of queries and its keys are spread over lanes.
struct Spread {
  using Body = std::function<void(const Dim& query, const Dim& key, const Address& score)>;

  bool lane_per_query;
  int lanes;
  Dim first_query;
  loops::BufferId scores;  // by key, counted from the first that is visible

  void for_each_key(Kernel& k, const KeyRange& keys, const Body& body) const {
    if (!lane_per_query) {
      return for_each_vector(k, keys.count, lanes, [&](const Dim& i) {
        body(first_query, keys.first + i, {scores, {i}});
      });
    }
    k.loop(0, keys.count, [&](const Dim& i) {
      k.vectorized(lanes, lanes, [&](const Dim& lane) {
        body(first_query + lane, keys.first + i, {scores, {i, lane}});
      });
    });
  }

  Value per_query(Fold& fold) const {
    return lane_per_query ? fold.per_lane() : fold.across_lanes();
  }
};

class AttentionGenerator {
 public:
  AttentionGenerator(Kernel& k, const graph::Op& op)
      : k_(k),
        op_(op),
        logits_(op.regions[0]),
        accumulator_(k.type_of(op.results[0]).element == kF64 ||
                             k.type_of(logits_.parameters[0]).element == kF64
                         ? kF64
                         : kF32),
        mask_(k, logits_, accumulator_),
        queries_(size(0, 2)),
        depth_(size(0, 1)),
        keys_(size(2, 2)),
        width_(size(2, 1)),
        plan_(plan::plan_attention({{k.fusion.domain.begin(), k.fusion.domain.end() - 2},
                                    queries_,
                                    keys_,
                                    depth_,
                                    width_,
                                    accumulator_,
                                    mask_.exists()},
                                   k.target)) {}

  plan::Plan generate() {
    if (plan_.split) declare_parts();
    const plan::AttentionPlan::Phase phase = plan_.steps[k_.phase];
    phase == plan::AttentionPlan::Whole ? attend_whole() : attend_in_parts(phase);
    return plan_;
  }

 private:
  Dim size(size_t operand, int from_end) const {
    return *(k_.type_of(op_.operands[operand]).shape.end() - from_end);
  }
  Index at(const Dim& row, const Dim& column) const { return join(batch_, {row, column}); }
  Address address(size_t operand, const Dim& row, const Dim& column) {
    return k_.address(op_.operands[operand], at(row, column));
  }
  Value read(size_t operand, const Dim& row, const Dim& column) {
    return k_.convert(k_.element(op_.operands[operand], at(row, column)), accumulator_);
  }
  Value number(double value) { return k_.constant(Scalar::from_double(accumulator_, value)); }

  // 1 for the sizes at which the keys are split, and otherwise 0.
  Dim is_split() const {
    Dim holds = plan_.split ? 1 : 0;
    for (const Dim& condition : plan_.split ? plan_.split->conditions : Index())
      holds = min(holds, max(0, condition + 1));
    return holds;
  }

  void run_tasks_if(const Dim& holds, const plan::Nest& nest, const PointBody& body) {
    const Dim task = k_.split_into_tiles(k_.facts().simplify(holds * nest.tasks()));
    k_.guard({nest.tasks() - 1 - task}, [&] { run_task(k_, nest, task, body); });
  }

  void attend_whole() {
    const InLanes& widest = plan_.in_lanes[0];
    run_tasks_if(1 - is_split(), plan_.groups, [&](const Index& group) {
      batch_.assign(group.begin(), group.end() - 1);
      k_.guard(
          {queries_ - widest.lanes}, [&] { attend_in_lanes(group.back() * widest.lanes, widest); },
          [&] { attend_to_few(std::span(plan_.in_lanes).subspan(1)); });
    });
  }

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

  // A query that sees nothing weighs all keys alike, so then none is left out.
  KeyRange visible_keys(const Spread& spread) {
    if (!mask_.exists() || !k_.facts().proves_at_most(1, keys_)) return {0, keys_};
    KeyRange all = {0, keys_};
    const ElementType position = k_.facts().proves_at_most(keys_, INT32_MAX) ? kI32 : kI64;
    Fold first(k_, Minimum, position, spread.lanes), last(k_, Maximum, position, spread.lanes),
        sees(k_, Or, kBool, spread.lanes);
    spread.for_each_key(k_, all, [&](const Dim& query, const Dim& key, const Address&) {
      const Value offset = mask_.offset(at(query, key));
      const Value is_hidden = k_.compute(LessEqual, {offset, number(AttentionMask::kHidden)});
      first.add(k_.compute(
          Select, {is_hidden, k_.index_value(keys_, position), k_.index_value(key, position)}));
      last.add(
          k_.compute(Select, {is_hidden, k_.constant({position}), k_.index_value(key, position)}));
      sees.add(k_.compute(LessEqual, {number(AttentionMask::kVisible), offset}));
    });
    const Value one_is_blind = k_.any_lane(k_.compute(Not, {spread.per_query(sees)}));
    const auto bound = [&](Fold& fold, const Dim& outermost, const Dim& low) {
      return k_.bind_index(k_.compute(Select, {one_is_blind, k_.index_value(outermost, position),
                                               fold.across_lanes()}),
                           low, keys_ - 1);
    };
    const Dim begin = bound(first, 0, 0);
    return {begin, bound(last, keys_ - 1, begin) + 1 - begin};
  }

  // Turns the scores into weights that are not yet divided by their sum. A part whose keys are all
  // hidden has weights of 0, since another part may have some that are not.
  Weights softmax(const Spread& spread, const KeyRange& keys, bool is_part = false) {
    const graph::Value scores = logits_.parameters[0];
    Fold largest(k_, Maximum, accumulator_, spread.lanes);
    spread.for_each_key(k_, keys, [&](const Dim& query, const Dim& key, const Address& score) {
      k_.bind(scores, k_.convert(k_.load(score), k_.type_of(scores).element));
      const Value logit = k_.convert(k_.element(logits_.results[0], at(query, key)), accumulator_);
      k_.store(score, logit);
      largest.add(logit);
    });
    const Value most = spread.per_query(largest);
    const Value shift =
        is_part ? k_.compute(Maximum, {most, number(accumulator_ == kF64 ? -DBL_MAX : -FLT_MAX)})
                : most;
    Fold sum(k_, Add, accumulator_, spread.lanes);
    spread.for_each_key(k_, keys, [&](const Dim&, const Dim&, const Address& score) {
      const Value weight = k_.compute(Exp, {k_.compute(Subtract, {k_.load(score), shift})});
      k_.store(score, weight);
      sum.add(weight);
    });
    return {most, spread.per_query(sum)};
  }

  Value inverse(Value sum) { return k_.compute(Divide, {number(1), sum}); }

  Value scaled(Value output, Value scale) {
    const Value product = k_.compute(Multiply, {output, scale});
    if (!op_.as<graph::Attention>()->guards_nan) return product;
    return k_.compute(Select, {k_.compute(Equal, {scale, scale}), product, number(0)});
  }

  void finish(const Dim& query, const std::function<Value(const Dim& feature)>& output) {
    for_each_vector(k_, width_, k_.native_lanes(accumulator_), [&](const Dim& feature) {
      k_.bind(op_.results[0], k_.convert(output(feature), k_.type_of(op_.results[0]).element));
      k_.store_results(at(query, feature));
    });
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

  // Sums `term` over its second index into `sums`, with lanes along whichever index is dense.
  void multiply_vector(loops::BufferId sums, const Dim& count, const Dim& depth,
                       bool depth_is_dense,
                       const std::function<Value(const Dim&, const Dim&)>& term) {
    const int lanes = plan_.lanes_along_sum, most = plan_.most_lanes_across;
    if (depth_is_dense) {
      return k_.loop(0, count, [&](const Dim& i) {
        Fold sum(k_, Add, accumulator_, lanes);
        for_each_vector(k_, depth, lanes, [&](const Dim& j) { sum.add(term(i, j)); });
        k_.store(sums, {i}, sum.across_lanes());
      });
    }
    const bool is_wide = k_.facts().proves_equal(mod(count, most), 0);
    for_each_vector(k_, count, is_wide ? most : lanes, [&](const Dim& i) {
      Fold sum(k_, Add, accumulator_, k_.lanes());
      k_.loop(0, depth, [&](const Dim& j) { sum.add(term(i, j)); });
      k_.store(sums, {i}, sum.per_lane());
    });
  }

  bool is_stored(size_t operand) const {
    return k_.probe(op_.operands[operand], at(0, 0)).has_value();
  }

  bool has_dense_rows(size_t operand) {
    const auto found = k_.probe(op_.operands[operand], at(axis(0), axis(1)));
    return !found ||
           k_.position({found->buffer, found->type.stored_index(found->index)}).stride(axis(0)) !=
               1;
  }

  Spread alone(const Dim& query, const Dim& most_keys) {
    return {false, k_.native_lanes(accumulator_), query,
            k_.scratch("row_scores", accumulator_, {most_keys})};
  }

  // Leaves in `outputs` the values' weighted sum.
  Weights weigh_values(const Spread& spread, const KeyRange& keys, loops::BufferId outputs,
                       bool is_part) {
    const Dim& query = spread.first_query;
    multiply_vector(
        spread.scores, keys.count, depth_, has_dense_rows(1), [&](const Dim& i, const Dim& step) {
          // A cache comes from memory, which serves two streams as fast as one.
          if (is_stored(2)) prefetch_vector(k_, address(2, keys.first + i, step));
          return k_.compute(Multiply, {read(0, query, step), read(1, keys.first + i, step)});
        });
    const Weights weights = softmax(spread, keys, is_part);
    multiply_vector(
        outputs, width_, keys.count, !has_dense_rows(2), [&](const Dim& feature, const Dim& i) {
          return k_.compute(Multiply,
                            {k_.load(spread.scores, {i}), read(2, keys.first + i, feature)});
        });
    return weights;
  }

  void attend_alone(const Dim& query) {
    const Spread spread = alone(query, keys_);
    const loops::BufferId outputs = k_.scratch("row_outputs", accumulator_, {width_});
    const Value scale = inverse(weigh_values(spread, visible_keys(spread), outputs, false).sum);
    finish(query, [&](const Dim& feature) { return scaled(k_.load(outputs, {feature}), scale); });
  }

  void declare_parts() {
    const Shape& parts = plan_.split->parts.domain;
    parts_ = {k_.temporary("ranges", kI64, join(plan_.split->queries.domain, {2})),
              k_.temporary("largest_logits", accumulator_, parts),
              k_.temporary("sums", accumulator_, parts),
              k_.temporary("outputs", accumulator_, join(parts, {width_}))};
  }

  void attend_in_parts(plan::AttentionPlan::Phase phase) {
    const bool is_by_part = phase == plan::AttentionPlan::AttendToParts;
    const plan::AttentionPlan::SplitKeys& split = *plan_.split;
    run_tasks_if(is_split(), is_by_part ? split.parts : split.queries, [&](const Index& point) {
      const Index query(point.begin(), point.end() - (is_by_part ? 1 : 0));
      batch_.assign(query.begin(), query.end() - 1);
      k_.guard(split.conditions, [&] {
        if (phase == plan::AttentionPlan::FindVisibleKeys) return store_range(query);
        is_by_part ? attend_to_part(point, load_range(query))
                   : merge_parts(query, load_range(query));
      });
    });
  }

  void store_range(const Index& query) {
    const KeyRange keys = visible_keys(alone(query.back(), 0));
    k_.store(parts_.ranges, join(query, {0}), k_.index_value(keys.first));
    k_.store(parts_.ranges, join(query, {1}), k_.index_value(keys.count));
  }

  KeyRange load_range(const Index& query) {
    if (!mask_.exists()) return {0, keys_};
    const Dim first = k_.bind_index(k_.load(parts_.ranges, join(query, {0})), 0, keys_);
    return {first, k_.bind_index(k_.load(parts_.ranges, join(query, {1})), 0, keys_ - first)};
  }

  void attend_to_part(const Index& part, const KeyRange& visible) {
    const int64_t length = plan_.split->part_length;
    const Dim skipped = part.back() * length;
    k_.guard({visible.count - 1 - skipped}, [&] {
      const loops::BufferId outputs = k_.scratch("row_outputs", accumulator_, {width_});
      const KeyRange keys = {visible.first + skipped,
                             k_.facts().simplify(min(length, visible.count - skipped))};
      const Weights weights = weigh_values(alone(part.end()[-2], length), keys, outputs, true);
      k_.store(parts_.largest_logits, part, weights.largest_logit);
      k_.store(parts_.sums, part, weights.sum);
      for_each_vector(k_, width_, k_.native_lanes(accumulator_), [&](const Dim& feature) {
        k_.store(parts_.outputs, join(part, {feature}), k_.load(outputs, {feature}));
      });
    });
  }

  void merge_parts(const Index& query, const KeyRange& visible) {
    const auto for_each_part = [&](const std::function<void(const Index&)>& body) {
      k_.loop(0, ceil_div(visible.count, plan_.split->part_length),
              [&](const Dim& part) { body(join(query, {part})); });
    };
    Fold largest(k_, Maximum, accumulator_, 1), sum(k_, Add, accumulator_, 1);
    for_each_part([&](const Index& part) { largest.add(k_.load(parts_.largest_logits, part)); });
    const Value shift = largest.per_lane();
    const loops::BufferId shares =
        k_.scratch("shares", accumulator_, {plan_.split->parts.domain.back()});
    for_each_part([&](const Index& part) {
      const Value share =
          k_.compute(Exp, {k_.compute(Subtract, {k_.load(parts_.largest_logits, part), shift})});
      k_.store(shares, {part.back()}, share);
      sum.add_product(share, k_.load(parts_.sums, part));
    });
    const Value scale = inverse(sum.per_lane());
    finish(query.back(), [&](const Dim& feature) {
      Fold output(k_, Add, accumulator_, k_.lanes());
      for_each_part([&](const Index& part) {
        output.add(k_.compute(Multiply, {k_.load(shares, {part.back()}),
                                         k_.load(parts_.outputs, join(part, {feature}))}));
      });
      return scaled(output.per_lane(), scale);
    });
  }

  Kernel& k_;
  const graph::Op& op_;
  const graph::Block& logits_;
  ElementType accumulator_;
  AttentionMask mask_;
  Dim queries_, depth_, keys_, width_;
  plan::AttentionPlan plan_;
  Parts parts_{};
  Index batch_;
};

}  // namespace

plan::Plan generate_attention(Kernel& k, const graph::Op& attention) {
  return AttentionGenerator(k, attention).generate();
}

}  // namespace tenon::lower
