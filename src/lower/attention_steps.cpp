#include "lower/attention_steps.h"

#include <cfloat>
#include <cstdint>

#include "graph/indexing.h"
#include "lower/prefetch.h"

namespace tenon::lower {

using enum ScalarOp;

AttentionSteps::AttentionSteps(Kernel& k, const graph::Op& op)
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

void AttentionSteps::Spread::for_each_key(Kernel& k, const KeyRange& keys, const Body& body) const {
  if (!lane_per_query) {
    return for_each_vector(k, keys.count, lanes,
                           [&](const Dim& i) { body(first_query, keys.first + i, {scores, {i}}); });
  }
  k.loop(0, keys.count, [&](const Dim& i) {
    k.vectorized(lanes, lanes, [&](const Dim& lane) {
      body(first_query + lane, keys.first + i, {scores, {i, lane}});
    });
  });
}

bool AttentionSteps::is_stored(size_t operand) const {
  return k_.probe(op_.operands[operand], at(0, 0)).has_value();
}

bool AttentionSteps::has_dense_rows(size_t operand) {
  const auto found = k_.probe(op_.operands[operand], at(axis(0), axis(1)));
  return !found ||
         k_.position({found->buffer, found->type.stored_index(found->index)}).stride(axis(0)) != 1;
}

Dim AttentionSteps::is_split() const {
  Dim holds = plan_.split ? 1 : 0;
  for (const Dim& condition : plan_.split ? plan_.split->conditions : Index())
    holds = min(holds, max(0, condition + 1));
  return holds;
}

void AttentionSteps::run_tasks_if(const Dim& holds, const plan::Nest& nest, const PointBody& body) {
  const Dim task = k_.split_into_tiles(k_.facts().simplify(holds * nest.tasks()));
  k_.guard({nest.tasks() - 1 - task}, [&] { run_task(k_, nest, task, body); });
}

AttentionSteps::KeyRange AttentionSteps::visible_keys(const Spread& spread) {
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

AttentionSteps::Weights AttentionSteps::softmax(const Spread& spread, const KeyRange& keys,
                                                bool is_part) {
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

AttentionSteps::Spread AttentionSteps::alone(const Dim& query, const Dim& most_keys) {
  return {false, k_.native_lanes(accumulator_), query,
          k_.scratch("row_scores", accumulator_, {most_keys})};
}

void AttentionSteps::multiply_vector(loops::BufferId sums, const Dim& count, const Dim& depth,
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

AttentionSteps::Weights AttentionSteps::weigh_values(const Spread& spread, const KeyRange& keys,
                                                     loops::BufferId outputs, bool is_part) {
  const Dim& query = spread.first_query;
  multiply_vector(
      spread.scores, keys.count, depth_, has_dense_rows(1), [&](const Dim& i, const Dim& step) {
        // A cache comes from memory, which serves two streams as fast as one.
        if (is_stored(2)) prefetch_vector(k_, address(2, keys.first + i, step));
        return k_.compute(Multiply, {read(0, query, step), read(1, keys.first + i, step)});
      });
  const Weights weights = softmax(spread, keys, is_part);
  multiply_vector(outputs, width_, keys.count, !has_dense_rows(2),
                  [&](const Dim& feature, const Dim& i) {
                    return k_.compute(
                        Multiply, {k_.load(spread.scores, {i}), read(2, keys.first + i, feature)});
                  });
  return weights;
}

Value AttentionSteps::scaled(Value output, Value scale) {
  const Value product = k_.compute(Multiply, {output, scale});
  if (!op_.as<graph::Attention>()->guards_nan) return product;
  return k_.compute(Select, {k_.compute(Equal, {scale, scale}), product, number(0)});
}

void AttentionSteps::finish(const Dim& query,
                            const std::function<Value(const Dim& feature)>& output) {
  for_each_vector(k_, width_, k_.native_lanes(accumulator_), [&](const Dim& feature) {
    k_.bind(op_.results[0], k_.convert(output(feature), k_.type_of(op_.results[0]).element));
    k_.store_results(at(query, feature));
  });
}

}  // namespace tenon::lower
