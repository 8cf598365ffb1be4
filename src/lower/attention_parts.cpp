#include "lower/attention_parts.h"

#include <cstdint>
#include <functional>

#include "lower/fold.h"
#include "lower/nest.h"

namespace tenon::lower {

using enum ScalarOp;

AttentionInParts::AttentionInParts(const AttentionSteps& steps)
    : AttentionSteps(steps),
      ranges_(k_.temporary("ranges", kI64, join(plan_.split->queries.domain, {2}))),
      largest_logits_(k_.temporary("largest_logits", accumulator_, plan_.split->parts.domain)),
      sums_(k_.temporary("sums", accumulator_, plan_.split->parts.domain)),
      outputs_(k_.temporary("outputs", accumulator_, join(plan_.split->parts.domain, {width_}))) {}

void AttentionInParts::generate(plan::AttentionPlan::Phase phase) {
  const bool is_by_part = phase == plan::AttentionPlan::AttendToParts;
  const plan::AttentionPlan::SplitKeys& split = *plan_.split;
  run_tasks_if(is_split(), is_by_part ? split.parts : split.queries, [&](const Index& point) {
    const Index query(point.begin(), point.end() - (is_by_part ? 1 : 0));
    batch_.assign(query.begin(), query.end() - 1);
    k_.guard(split.conditions, [&] {
      if (phase == plan::AttentionPlan::FindVisibleKeys) return store_range(query);
      is_by_part ? attend_to_part(point, load_range(query)) : merge_parts(query, load_range(query));
    });
  });
}

void AttentionInParts::store_range(const Index& query) {
  const KeyRange keys = visible_keys(alone(query.back(), 0));
  k_.store(ranges_, join(query, {0}), k_.index_value(keys.first));
  k_.store(ranges_, join(query, {1}), k_.index_value(keys.count));
}

AttentionSteps::KeyRange AttentionInParts::load_range(const Index& query) {
  if (!mask_.exists()) return {0, keys_};
  const Dim first = k_.bind_index(k_.load(ranges_, join(query, {0})), 0, keys_);
  return {first, k_.bind_index(k_.load(ranges_, join(query, {1})), 0, keys_ - first)};
}

void AttentionInParts::attend_to_part(const Index& part, const KeyRange& visible) {
  const int64_t length = plan_.split->part_length;
  const Dim skipped = part.back() * length;
  k_.guard({visible.count - 1 - skipped}, [&] {
    const loops::BufferId outputs = k_.scratch("row_outputs", accumulator_, {width_});
    const KeyRange keys = {visible.first + skipped,
                           k_.facts().simplify(min(length, visible.count - skipped))};
    const Weights weights = weigh_values(alone(part.end()[-2], length), keys, outputs, true);
    k_.store(largest_logits_, part, weights.largest_logit);
    k_.store(sums_, part, weights.sum);
    for_each_vector(k_, width_, k_.native_lanes(accumulator_), [&](const Dim& feature) {
      k_.store(outputs_, join(part, {feature}), k_.load(outputs, {feature}));
    });
  });
}

void AttentionInParts::merge_parts(const Index& query, const KeyRange& visible) {
  const auto for_each_part = [&](const std::function<void(const Index&)>& body) {
    k_.loop(0, ceil_div(visible.count, plan_.split->part_length),
            [&](const Dim& part) { body(join(query, {part})); });
  };
  Fold largest(k_, Maximum, accumulator_, 1), sum(k_, Add, accumulator_, 1);
  for_each_part([&](const Index& part) { largest.add(k_.load(largest_logits_, part)); });
  const Value shift = largest.per_lane();
  const loops::BufferId shares =
      k_.scratch("shares", accumulator_, {plan_.split->parts.domain.back()});
  for_each_part([&](const Index& part) {
    const Value share =
        k_.compute(Exp, {k_.compute(Subtract, {k_.load(largest_logits_, part), shift})});
    k_.store(shares, {part.back()}, share);
    sum.add_product(share, k_.load(sums_, part));
  });
  const Value scale = inverse(sum.per_lane());
  finish(query.back(), [&](const Dim& feature) {
    Fold output(k_, Add, accumulator_, k_.lanes());
    for_each_part([&](const Index& part) {
      output.add(k_.compute(
          Multiply, {k_.load(shares, {part.back()}), k_.load(outputs_, join(part, {feature}))}));
    });
    return scaled(output.per_lane(), scale);
  });
}

}  // namespace tenon::lower
