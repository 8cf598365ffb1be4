// The primitives that say where a tensor is computed, and how it is kept.

#include <algorithm>

#include "kernel/schedule/steps.h"

namespace tenon::kernel {
namespace {

StagePlan& movable_stage(Plan& plan, Words& words) {
  StagePlan& stage = plan.stage(words.text());
  require_movable(stage, plan);
  return stage;
}

Level read_level(Plan& plan, const StagePlan& stage, Words& words) {
  StagePlan& consumer = plan.stage(words.text());
  if (&consumer <= &stage) fail({}, "{} does not read {}", consumer.name, stage.name);
  if (consumer.is_reuse_buffer)
    fail({}, "{} is a reuse buffer, whose loops are those of its reader", consumer.name);
  return {consumer.name, consumer.loop(words.text()).axis};
}

StagePlan& placed_stage(Plan& plan, Words& words) {
  StagePlan& stage = movable_stage(plan, words);
  if (!stage.compute_at) fail({}, "{} is computed at the root; compute_at comes first", stage.name);
  return stage;
}

}  // namespace

void require_movable(const StagePlan& stage, const Plan& plan) {
  if (stage.kind == Definition::Program || stage.is_seed)
    fail({}, "{} is imperative, so it runs whole, at the root", stage.name);
  if (stage.is_reuse_buffer)
    fail({}, "{} is a reuse buffer, which stays where it was made", stage.name);
  if (stage.calls_host())
    fail({}, "{} calls the host, so each element is computed once, at the root", stage.name);
  for (const ArrayRef& result : stage.results) {
    if (plan.is_output(result->id))
      fail({}, "{} is an output, so all of it is computed and kept", plan.names.at(result->id));
  }
}

Made compute_at(Plan& plan, Words& words) {
  StagePlan& stage = movable_stage(plan, words);
  stage.compute_at = read_level(plan, stage, words);
  return {};
}

Made compute_root(Plan& plan, Words& words) {
  StagePlan& stage = plan.stage(words.text());
  if (stage.is_reuse_buffer) require_movable(stage, plan);
  stage.compute_at = stage.store_at = std::nullopt;
  stage.stores_at_root = false;
  return {};
}

Made store_at(Plan& plan, Words& words) {
  StagePlan& stage = placed_stage(plan, words);
  stage.store_at = read_level(plan, stage, words);
  stage.stores_at_root = false;
  return {};
}

Made store_root(Plan& plan, Words& words) {
  StagePlan& stage = placed_stage(plan, words);
  stage.store_at = std::nullopt;
  stage.stores_at_root = true;
  return {};
}

Made store_in_panels(Plan& plan, Words& words) {
  StagePlan& stage = movable_stage(plan, words);
  const auto rank = std::ssize(stage.axes);
  const int64_t axis = words.number("the axis", -rank, rank - 1);
  stage.panels = {axis < 0 ? axis + rank : axis, words.number("the width", 1, 1 << 16)};
  return {};
}

Made buffer_at(Plan& plan, Words& words) {
  StagePlan& stage = plan.stage(words.text());
  if (stage.kind == Definition::Program || stage.is_reuse_buffer)
    fail({}, "{} is not a compute", stage.name);
  if (stage.buffer) fail({}, "{} already has a buffer", stage.name);
  stage.buffer_axis = stage.loop(words.text()).axis;
  Shape shape;
  const auto at = std::ranges::find(stage.loops, *stage.buffer_axis, &PlannedLoop::axis);
  for (const PlannedLoop& loop : std::span(at + 1, stage.loops.end())) {
    if (!loop.reduces) shape.push_back(info(loop.axis).end - info(loop.axis).begin);
  }
  stage.buffer = make_array(stage.name + "_buffer", stage.results[0]->type, shape);
  plan.add_array(stage.buffer);
  return {plan.names.at(stage.buffer->id)};
}

Made partition(Plan& plan, Words& words) {
  const ArrayRef array = plan.array(words.text());
  const auto kind = Partition(words.choice(kPartitionNames));
  const auto dimension =
      static_cast<int>(words.number("the dimension, counted from 1,", 0, std::ssize(array->shape)));
  const int64_t factor = kind == Partition::Complete
                             ? words.number("the factor of a complete partition", 0, 0)
                             : words.number("the factor", 1, 1 << 16);
  if (array->shape.empty()) fail({}, "{} is a scalar", array->name);
  if (plan.streams.contains(array->id)) fail({}, "{} is a stream", array->name);
  for (const Partitioning& earlier : plan.partitions[array->id]) {
    if (earlier.dimension == dimension || earlier.dimension * dimension == 0)
      fail({}, "that dimension of {} is already partitioned", array->name);
  }
  plan.partitions[array->id].push_back({kind, dimension, factor});
  return {};
}

Made stream(Plan& plan, Words& words) {
  const ArrayRef array = plan.array(words.text());
  if (plan.partitions.contains(array->id)) fail({}, "{} is partitioned", array->name);
  plan.streams[array->id] = words.number("the depth", 1, 1 << 24);
  if (!words.has_more()) return {};
  const StagePlan& consumer = plan.stage(words.text());
  const auto reads_for_it = [&](const StagePlan& stage) {
    return stage.reads(array->id) &&
           (&stage == &consumer || (stage.compute_at && stage.compute_at->stage == consumer.name));
  };
  if (std::ranges::none_of(plan.stages, reads_for_it))
    fail({}, "{} does not read {}", consumer.name, array->name);
  return {};
}

}  // namespace tenon::kernel
