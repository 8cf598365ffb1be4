// Schedule and Stage: each method spells a step, and looks up what it made.

#include <algorithm>

#include "kernel/places.h"
#include "kernel/schedule/nest.h"
#include "kernel/schedule/steps.h"
#include "support/large_stack.h"

namespace tenon::kernel {
namespace {

std::string name_of(const Plan& plan, const Ref& ref) {
  if (!ref.tensor) return ref.name;
  for (const ArrayRef& array : {ref.tensor->state().array, ref.tensor->state().first_array}) {
    if (plan.names.contains(array->id)) return plan.names.at(array->id);
  }
  fail({}, "{} is not part of this schedule", ref.tensor->name());
}

Step with_names(Step step, const Plan& plan, const std::vector<Ref>& refs) {
  for (const Ref& ref : refs) step.push_back(name_of(plan, ref));
  return step;
}

std::string name_of(const Plan& plan, const std::string& stage_name, const Axis& axis) {
  const StagePlan& stage = plan.stage(stage_name);
  std::string names;
  for (const PlannedLoop& loop : stage.loops) {
    if (loop.axis == symbol_of(axis)) return loop.name;
    names += (names.empty() ? "" : ", ") + loop.name;
  }
  const auto has_replaced = [&](const Relation& relation) {
    const auto* fuse = std::get_if<Fuse>(&relation);
    return fuse != nullptr ? fuse->outer == symbol_of(axis) || fuse->inner == symbol_of(axis)
                           : std::get<Split>(relation).parent == symbol_of(axis);
  };
  fail({}, "the axis {} is not a loop of {}, {}; its loops are [{}]", axis.name(), stage.name,
       std::ranges::any_of(stage.relations, has_replaced) ? "because it has been split or fused"
                                                          : "because it belongs to another stage",
       names);
}

// The step's words are `primitive`, the stage, the axes, and `rest`. Returns the loops that it
// made.
std::vector<Axis> act(Plan& plan, const std::string& stage, const Where& where,
                      const char* primitive, const std::vector<Axis>& axes, const Step& rest = {}) {
  return located(where, [&] {
    Step step = {primitive, stage};
    for (const Axis& axis : axes) step.push_back(name_of(plan, stage, axis));
    std::vector<Axis> made;
    for (const std::string& name : try_step(plan, join(step, rest)))
      made.push_back(axis_of(plan.stage(stage).loop(name).axis));
    return made;
  });
}

Tensor add_tensor(Plan& plan, const Where& where, const std::function<Step()>& step) {
  return located(where, [&] {
    const auto state = std::make_shared<TensorState>();
    state->array = state->first_array = plan.array(try_step(plan, step())[0]);
    for (const StagePlan& stage : plan.stages) {
      if (!stage.writes(state->array->id)) continue;
      state->axes = stage.axes;
      state->reduce_axes = stage.reduce_axes;
    }
    return Tensor(state);
  });
}

std::string_view name_of(Tail tail) { return kTailNames[static_cast<size_t>(tail)]; }

}  // namespace

std::vector<Axis> Stage::loops() const {
  std::vector<Axis> axes;
  for (const PlannedLoop& loop : schedule_->plan.stage(name_).loops)
    axes.push_back(axis_of(loop.axis));
  return axes;
}

Axis Stage::loop(const std::string& name, const Where& where) const {
  return located(where, [&] { return axis_of(schedule_->plan.stage(name_).loop(name).axis); });
}

Stage::Pair Stage::split(const Axis& axis, int64_t factor, Tail tail, const Where& where) {
  const std::vector<Axis> made =
      act(schedule_->plan, name_, where, "split", {axis}, make_step(factor, name_of(tail)));
  return {made[0], made[1]};
}

Stage::Pair Stage::split_into(const Axis& axis, int64_t parts, Tail tail, const Where& where) {
  const std::vector<Axis> made =
      act(schedule_->plan, name_, where, "split_into", {axis}, make_step(parts, name_of(tail)));
  return {made[0], made[1]};
}

std::vector<Axis> Stage::tile(const Axis& x, const Axis& y, int64_t x_factor, int64_t y_factor,
                              Tail tail, const Where& where) {
  Stage trial(std::make_shared<ScheduleState>(*schedule_), name_);
  const auto [x_outer, x_inner] = trial.split(x, x_factor, tail, where);
  const auto [y_outer, y_inner] = trial.split(y, y_factor, tail, where);
  trial.reorder({x_outer, y_outer, x_inner, y_inner}, where);
  *schedule_ = std::move(*trial.schedule_);
  return {x_outer, y_outer, x_inner, y_inner};
}

Axis Stage::fuse(const std::vector<Axis>& axes, const Where& where) {
  return act(schedule_->plan, name_, where, "fuse", axes)[0];
}
void Stage::reorder(const std::vector<Axis>& axes, const Where& where) {
  act(schedule_->plan, name_, where, "reorder", axes);
}
void Stage::vectorize(const Axis& axis, const Where& where) {
  act(schedule_->plan, name_, where, "vectorize", {axis});
}
void Stage::parallel(const Axis& axis, const Where& where) {
  act(schedule_->plan, name_, where, "parallel", {axis});
}
void Stage::compute_root(const Where& where) {
  act(schedule_->plan, name_, where, "compute_root", {});
}
void Stage::compute_inline(const Where& where) { act(schedule_->plan, name_, where, "inline", {}); }
void Stage::store_root(const Where& where) { act(schedule_->plan, name_, where, "store_root", {}); }

void Stage::unroll(const Axis& axis, int64_t factor, const Where& where) {
  act(schedule_->plan, name_, where, "unroll", {axis}, make_step(factor));
}

void Stage::pipeline(const Axis& axis, int64_t initiation_interval, const Where& where) {
  act(schedule_->plan, name_, where, "pipeline", {axis}, make_step(initiation_interval));
}

void Stage::prefetch(const Ref& tensor, const Axis& axis, int64_t distance, const Where& where) {
  located(where, [&] {
    act(schedule_->plan, name_, where, "prefetch", {axis},
        make_step(name_of(schedule_->plan, tensor), distance));
  });
}

void Stage::compute_at(const Stage& consumer, const Axis& axis, const Where& where) {
  located(where, [&] {
    act(schedule_->plan, name_, where, "compute_at", {},
        {consumer.name_, name_of(schedule_->plan, consumer.name_, axis)});
  });
}

void Stage::store_at(const Stage& consumer, const Axis& axis, const Where& where) {
  located(where, [&] {
    act(schedule_->plan, name_, where, "store_at", {},
        {consumer.name_, name_of(schedule_->plan, consumer.name_, axis)});
  });
}

void Stage::store_in_panels(int axis, int64_t width, const Where& where) {
  act(schedule_->plan, name_, where, "store_in_panels", {}, make_step(axis, width));
}

Schedule::Schedule(const std::vector<Argument>& inputs, const std::vector<Tensor>& outputs,
                   const Where& where) {
  Exprs given;
  for (const Argument& input : inputs) given.push_back(input.value);
  const Plan plan = located(where, [&] {
    return on_large_stack([&] { return make_plan(given, outputs, locate(where)); });
  });
  state_ = std::make_shared<ScheduleState>(ScheduleState{plan, std::make_shared<const Plan>(plan)});
}

Schedule::Schedule(const Schedule& other)
    : state_(std::make_shared<ScheduleState>(*other.state_)) {}

Schedule& Schedule::operator=(Schedule other) {
  state_ = std::move(other.state_);
  return *this;
}

Stage Schedule::stage(const Ref& tensor, const Where& where) const {
  return located(
      where, [&] { return Stage(state_, state_->plan.stage(name_of(state_->plan, tensor)).name); });
}

std::vector<std::string> Schedule::stages() const {
  std::vector<std::string> names;
  for (const StagePlan& stage : state_->plan.stages) names.push_back(stage.name);
  return names;
}

Tensor Schedule::cache_read(const Ref& tensor, const std::vector<Ref>& readers,
                            const Where& where) {
  return add_tensor(state_->plan, where, [&] {
    return with_names({"cache_read"}, state_->plan, join({tensor}, readers));
  });
}

Tensor Schedule::cache_write(const Ref& tensor, const Where& where) {
  return add_tensor(state_->plan, where,
                    [&] { return with_names({"cache_write"}, state_->plan, {tensor}); });
}

Tensor Schedule::rfactor(const Ref& tensor, const Axis& axis, int position, const Where& where) {
  const std::string name = stage(tensor, where).name();
  return add_tensor(state_->plan, where, [&] {
    return make_step("rfactor", name, name_of(state_->plan, name, axis), position);
  });
}

Tensor Schedule::reuse_at(const Ref& tensor, const Ref& consumer, const Axis& axis,
                          const std::string& name, const Where& where) {
  Plan& plan = state_->plan;
  const std::string reader = stage(consumer, where).name();
  return add_tensor(plan, where, [&] {
    return make_step("reuse_at", name_of(plan, tensor), reader, name_of(plan, reader, axis), name);
  });
}

Tensor Schedule::buffer_at(const Ref& tensor, const Axis& axis, const Where& where) {
  const std::string name = stage(tensor, where).name();
  return add_tensor(state_->plan, where, [&] {
    return make_step("buffer_at", name, name_of(state_->plan, name, axis));
  });
}

void Schedule::partition(const Ref& tensor, Partition kind, int dimension, int64_t factor,
                         const Where& where) {
  Plan& plan = state_->plan;
  located(where, [&] {
    try_step(plan, make_step("partition", name_of(plan, tensor),
                             kPartitionNames[static_cast<size_t>(kind)], dimension, factor));
  });
}

void Schedule::stream(const Ref& tensor, int64_t depth, const std::vector<Ref>& reader,
                      const Where& where) {
  located(where, [&] {
    try_step(state_->plan, with_names(make_step("stream", name_of(state_->plan, tensor), depth),
                                      state_->plan, reader));
  });
}

void Schedule::quantize(const std::vector<Ref>& tensors, const Type& dtype, const Where& where) {
  located(where, [&] {
    try_step(state_->plan, with_names(make_step("quantize", dtype), state_->plan, tensors));
  });
}

void Schedule::downsize(const std::vector<Ref>& tensors, const Type& dtype, const Where& where) {
  located(where, [&] {
    try_step(state_->plan, with_names(make_step("downsize", dtype), state_->plan, tensors));
  });
}

std::vector<Type> Schedule::port_types() const {
  std::vector<Type> types;
  for (const Expr& input : state_->plan.inputs) {
    if (input->array) types.push_back(input->array->type);
  }
  for (const uint64_t output : state_->plan.outputs)
    types.push_back(state_->plan.arrays.at(output)->type);
  return types;
}

std::string Schedule::steps() const { return write_steps(state_->plan.steps); }

void Schedule::replay(const std::string& steps, const Where& where) {
  Plan plan = state_->plan;
  located(where, [&] {
    for (const Step& step : read_steps(steps)) try_step(plan, step);
  });
  state_->plan = std::move(plan);
}

std::string to_string(const Schedule& schedule) {
  const Plan& plan = schedule.state().plan;
  return on_large_stack([&] { return to_string(make_nest(plan), plan); });
}

}  // namespace tenon::kernel
