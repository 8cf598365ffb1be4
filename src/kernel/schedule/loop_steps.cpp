// The primitives that act on one stage's loops.

#include <algorithm>

#include "kernel/schedule/band.h"
#include "kernel/schedule/steps.h"

namespace tenon::kernel {
namespace {

constexpr std::array kStyleNames = {"serial", "parallel", "vectorized", "unrolled"};

StagePlan& stage_with_loops(Plan& plan, Words& words) {
  StagePlan& stage = plan.stage(words.text());
  if (stage.is_reuse_buffer)
    fail({}, "{} is a reuse buffer, whose loops are those of its reader", stage.name);
  return stage;
}

void require_plain(const PlannedLoop& loop) {
  if (loop.style == LoopStyle::Serial && loop.unroll == 1) return;
  fail({}, "{} is already {}", loop.name,
       loop.unroll > 1 ? "unrolled" : kStyleNames[static_cast<size_t>(loop.style)]);
}

Dim extent_of(Symbol axis) { return info(axis).end - info(axis).begin; }

// A loop like `model`, over a new axis.
PlannedLoop derived(const StagePlan& stage, PlannedLoop model, const std::string& name,
                    const Dim& extent) {
  model.name = stage.unused_loop_name(name);
  const Dim simple = facts_from(declared_ranges({extent})).simplify(extent);
  model.axis = declare_counter(
      model.name, model.reduces ? SymbolInfo::Reduction : SymbolInfo::Counter, 0, simple);
  return model;
}

// What was in each iteration of one loop is now in each iteration of another.
void move_attachments(Plan& plan, StagePlan& stage, Symbol from, Symbol to) {
  for (Level* level : levels_in(plan, stage.name)) {
    if (level->axis == from) level->axis = to;
  }
  if (stage.buffer_axis == from) stage.buffer_axis = to;
}

Made split_loop(Plan& plan, Words& words, bool counts_parts) {
  StagePlan& stage = stage_with_loops(plan, words);
  PlannedLoop& loop = stage.loop(words.text());
  Split split = {.parent = loop.axis,
                 .factor = words.number("the factor", 1),
                 .counts_parts = counts_parts,
                 .tail = Tail(words.choice(kTailNames)),
                 .reduces = loop.reduces};
  require_plain(loop);
  if (split.tail == Tail::Overlap &&
      (loop.reduces || stage.kind == Definition::Program || stage.calls_host())) {
    fail({}, "an overlapping tail runs some iterations twice, and those of {} {}", loop.name,
         loop.reduces         ? "add to a total"
         : stage.calls_host() ? "call the host"
                              : "may update a tensor");
  }
  const auto [outer_extent, inner_extent] = split_extents(split, extent_of(loop.axis));
  const PlannedLoop outer = derived(stage, {.reduces = loop.reduces, .band = loop.band},
                                    loop.name + "_outer", outer_extent);
  loop = derived(stage, loop, loop.name + "_inner", inner_extent);
  split.outer = outer.axis;
  split.inner = loop.axis;
  Made made = {outer.name, loop.name};
  stage.loops.insert(stage.loops.begin() + (&loop - stage.loops.data()), outer);
  stage.relations.emplace_back(split);
  move_attachments(plan, stage, split.parent, split.inner);
  return made;
}

Made restyle(Plan& plan, Words& words, LoopStyle style) {
  PlannedLoop& loop = stage_with_loops(plan, words).loop(words.text());
  if (loop.style != style) require_plain(loop);
  if (loop.interval > 0 && style != LoopStyle::Parallel) fail({}, "{} is a pipeline", loop.name);
  loop.style = style;
  return {};
}

}  // namespace

std::vector<Level*> levels_in(Plan& plan, const std::string& stage) {
  std::vector<Level*> levels;
  for (StagePlan& each : plan.stages) {
    for (std::optional<Level>* level : {&each.compute_at, &each.store_at}) {
      if (*level && (*level)->stage == stage) levels.push_back(&**level);
    }
  }
  return levels;
}

Made split(Plan& plan, Words& words) { return split_loop(plan, words, false); }
Made split_into(Plan& plan, Words& words) { return split_loop(plan, words, true); }

Made fuse(Plan& plan, Words& words) {
  StagePlan& stage = stage_with_loops(plan, words);
  PlannedLoop* outer = &stage.loop(words.text());
  while (words.has_more()) {
    PlannedLoop& inner = stage.loop(words.text());
    if (&inner != outer + 1 || inner.band != outer->band)
      fail({}, "{} is not directly within {}", inner.name, outer->name);
    if (inner.reduces != outer->reduces)
      fail({}, "only one of {} and {} is a reduction's", outer->name, inner.name);
    require_plain(*outer);
    require_plain(inner);
    const auto is_at_outer = [&](const Level* level) { return level->axis == outer->axis; };
    if (std::ranges::any_of(levels_in(plan, stage.name), is_at_outer) ||
        stage.buffer_axis == outer->axis || !outer->prefetches.empty() || outer->interval > 0) {
      fail({}, "a tensor, a prefetch or a pipeline is attached to {}, which would be no more",
           outer->name);
    }
    const PlannedLoop fused =
        derived(stage, inner, outer->name + "_" + inner.name,
                max(extent_of(outer->axis), 0) * max(extent_of(inner.axis), 0));
    stage.relations.emplace_back(Fuse{outer->axis, inner.axis, fused.axis});
    move_attachments(plan, stage, inner.axis, fused.axis);
    *outer = fused;
    stage.loops.erase(stage.loops.begin() + (&inner - stage.loops.data()));
  }
  return {outer->name};
}

Made reorder(Plan& plan, Words& words) {
  StagePlan& stage = stage_with_loops(plan, words);
  std::vector<PlannedLoop> order;
  std::set<PlannedLoop*> places;
  while (words.has_more()) {
    PlannedLoop& loop = stage.loop(words.text());
    if (!places.insert(&loop).second) fail({}, "{} is listed twice", loop.name);
    order.push_back(loop);
    if (loop.band != order[0].band)
      fail({}, "{} and {} have statements between them, or one bounds the other", order[0].name,
           loop.name);
  }
  auto next = order.begin();
  for (PlannedLoop* place : places) *place = *next++;
  return {};
}

Made vectorize(Plan& plan, Words& words) { return restyle(plan, words, LoopStyle::Vector); }
Made parallel(Plan& plan, Words& words) { return restyle(plan, words, LoopStyle::Parallel); }

Made unroll(Plan& plan, Words& words) {
  Words again = words;
  PlannedLoop& loop = stage_with_loops(plan, words).loop(words.text());
  const int64_t factor = words.number("the factor", 0, 1024);
  if (factor == 0) return restyle(plan, again, LoopStyle::Unrolled);
  require_plain(loop);
  loop.unroll = factor;
  return {};
}

Made pipeline(Plan& plan, Words& words) {
  PlannedLoop& loop = stage_with_loops(plan, words).loop(words.text());
  if (loop.style >= LoopStyle::Vector) require_plain(loop);
  loop.interval = words.number("the initiation interval", 1, 1 << 20);
  return {};
}

Made prefetch(Plan& plan, Words& words) {
  PlannedLoop& loop = stage_with_loops(plan, words).loop(words.text());
  const uint64_t array = plan.array(words.text())->id;
  loop.prefetches.emplace_back(array, words.number("the distance", 0, 1 << 20));
  return {};
}

}  // namespace tenon::kernel
