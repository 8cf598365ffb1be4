// compute_at, store_at and sliding windows.

#include <algorithm>

#include "kernel/schedule/nest.h"

namespace tenon::kernel {
namespace {

std::vector<Access> reads_of(const StagePlan& stage, const Block& block) {
  std::vector<Access> reads;
  for (const ArrayRef& result : stage.results)
    reads = join(std::move(reads), find_accesses(block, result->id));
  return reads;
}

bool is_at(const Loop& loop, const Level& level) {
  return loop.takes_attachments && loop.stage == level.stage && loop.axis == level.axis;
}

class Placer {
 public:
  Placer(const StagePlan& stage, const Plan& plan, Nest& nest)
      : stage_(stage),
        plan_(plan),
        nest_(nest),
        level_(*stage.compute_at),
        shape_(stage.results[0]->shape) {}

  void place(Phase& phase) {
    for (const Access& read : reads_of(stage_, phase.body)) require_within_level(read, phase);
    const Context root = {plan_.facts()};
    if (stage_.stores_at_root) return store_around(phase.body, root);
    for_each_copy(phase.body, stage_.store_at.value_or(level_), root,
                  [&](Statement& loop, const Context& around, const Outer& outer) {
                    for (const Loop* each : join(outer, {loop.as<Loop>()})) require_scalar(*each);
                    if (stage_.is_reuse_buffer) return place_reuse_buffer(loop, around);
                    Context inside = around;
                    inside.enter(loop);
                    if (stage_.store_at.value_or(level_) != level_)
                      return store_around(loop.body, inside);
                    if (const std::optional<Box> box = needed_box(loop.body, inside)) {
                      prepend(loop.body, compute(*box, inside));
                      allocate(loop.body, *box, inside);
                    }
                  });
  }

 private:
  std::string name_of(const Level& level) const {
    return fmt::format("{} of {}", plan_.stage(level.stage).loop(level.axis).name, level.stage);
  }

  void require_within_level(const Access& read, const Phase& phase) const {
    const auto find = [&](const Level& level) {
      return std::ranges::find_if(read.binders, [&](const Access::Binder& each) {
        return each.loop && is_at(*each.loop, level);
      });
    };
    std::string reader = phase.name;
    for (const Access::Binder& binder : read.binders)
      reader = binder.loop ? binder.loop->stage : reader;
    if (read.node->op == Op::Whole)
      fail({}, "{} passes all of {} to a host function", reader, stage_.name);
    if (find(level_) == read.binders.end()) {
      fail({}, "{} would be computed within loop {}, and {} reads it outside that loop",
           stage_.name, name_of(level_), reader);
    }
    if (stage_.store_at && find(*stage_.store_at) > find(level_)) {
      fail({}, "{} would be stored at loop {}, which is not around {}, where it is computed",
           stage_.name, name_of(*stage_.store_at), name_of(level_));
    }
  }

  void require_scalar(const Loop& loop) const {
    if (loop.style != LoopStyle::Vector) return;
    fail({}, "{} would be computed within the vectorized loop {} of {}", stage_.name, loop.name,
         loop.stage);
  }

  void require_serial(const Loop& loop) const {
    require_scalar(loop);
    if (loop.style != LoopStyle::Parallel) return;
    fail({}, "the iterations of the parallel loop {} of {} would share the storage of {}",
         loop.name, loop.stage, stage_.name);
  }

  std::optional<Box> needed_box(const Block& block, const Context& context) const {
    const std::vector<Access> reads = reads_of(stage_, block);
    return reads.empty() ? std::nullopt : std::optional(touched_box(reads, context.facts));
  }

  Block compute(const Box& box, const Context& context) const {
    return make_stage_loops(stage_, within_shape(box, shape_, context.facts), context, nest_);
  }

  static void prepend(Block& block, Block first) { block = join(std::move(first), block); }

  struct Window {
    size_t axis;
    Dim extent;
  };

  void allocate(Block& block, const Box& box, const Context& context,
                const std::optional<Window>& window = {}) const {
    Allocate memory = Allocate::whole(stage_.results[0]);
    memory.panels = stage_.panels;
    for (size_t k = 0; k < box.size(); ++k) {
      const Dim extent = context.most(box[k].extent());
      if (context.facts.proves_at_most(shape_[k], extent)) continue;
      memory.origin[k] = box[k].low;
      memory.extents[k] = extent;
    }
    // Along the last axis, wrapping round would break up vectors.
    if (window && window->extent.is_constant() &&
        (window->axis + 1 < box.size() || stage_.is_reuse_buffer)) {
      const auto slots = static_cast<int64_t>(std::bit_ceil<uint64_t>(window->extent.offset()));
      if (!context.facts.proves_at_most(memory.extents[window->axis], slots)) {
        memory.circular_axis = window->axis;
        memory.extents[window->axis] = slots;
      }
    }
    for (const ArrayRef& result : stage_.results) {
      memory.array = result;
      block = {{memory, {}, std::move(block)}};
    }
  }

  // Computes, in each iteration, only what the one before did not. Returns the window, if one
  // slides.
  std::optional<Window> slide(Statement& statement, const Box& box, const Context& inside) const {
    const Loop& loop = *statement.as<Loop>();
    std::vector<size_t> moving;
    for (size_t k = 0; k < box.size(); ++k) {
      if (box[k].depends_on(loop.symbol)) moving.push_back(k);
    }
    const Dim is_first = loop.begin - loop.symbol;
    Context later = inside;
    later.facts.assume_nonnegative(negation(is_first));
    const auto before = [&](const Dim& dim) {
      return dim.substitute(loop.symbol, Dim(loop.symbol) - 1);
    };
    if (moving.size() > 1 ||
        (moving.size() == 1 && !later.proves(box[moving[0]].low - before(box[moving[0]].low)))) {
      prepend(statement.body, compute(box, inside));
      return std::nullopt;
    }
    Statement choice = {Guard{{is_first}}, {}, compute(box, inside)};
    std::optional<Window> window;
    if (!moving.empty()) {
      Box fresh = box;
      Span& span = fresh[moving[0]];
      window = Window{moving[0], inside.most(span.extent())};
      span.low = later.facts.simplify(max(span.low, before(span.high) + 1));
      choice.otherwise = compute(fresh, later);
    }
    prepend(statement.body, {std::move(choice)});
    return window;
  }

  // `block` holds the loops at which the stage is computed.
  void store_around(Block& block, const Context& context) const {
    std::optional<Box> all;
    std::optional<Window> window;
    for_each_copy(
        block, level_, context, [&](Statement& loop, const Context& around, const Outer& between) {
          for (const Loop* each : join(between, {loop.as<Loop>()})) require_serial(*each);
          Context inside = around;
          inside.enter(loop);
          std::optional<Box> box = needed_box(loop.body, inside);
          if (!box) return;
          const std::optional<Window> own = slide(loop, *box, inside);
          if (stage_.is_reuse_buffer && !own)
            fail({}, "what is read of {} does not slide along one axis as {} runs", stage_.name,
                 loop.as<Loop>()->name);
          const bool agrees = own && (!all || (window && window->axis == own->axis));
          window =
              agrees
                  ? std::optional(Window{own->axis, max(own->extent, window.value_or(*own).extent)})
                  : std::nullopt;
          for (Span& span : *box)
            span = hull_over(span, std::span(inside.binders).subspan(context.binders.size()),
                             context.facts);
          all = all ? hull(*all, *box, context.facts) : box;
        });
    if (all) allocate(block, *all, context, window);
  }

  void place_reuse_buffer(Statement& loop, const Context& around) const {
    require_serial(*loop.as<Loop>());
    if (reads_of(stage_, loop.body).empty() || place_shifting_buffer(stage_, loop, around, nest_))
      return;
    Block block = {std::move(loop)};
    store_around(block, around);
    loop = std::move(block[0]);
  }

  const StagePlan& stage_;
  const Plan& plan_;
  Nest& nest_;
  const Level& level_;
  const Shape& shape_;
};

}  // namespace

void for_each_copy(Block& block, const Level& level, const Context& context,
                   const std::function<void(Statement&, const Context&, const Outer&)>& visit,
                   const Outer& outer) {
  for (Statement& statement : block) {
    const Loop* loop = statement.as<Loop>();
    if (loop != nullptr && is_at(*loop, level)) {
      visit(statement, context, outer);
    } else if (!statement.body.empty() || !statement.otherwise.empty()) {
      Context inner = context;
      inner.enter(statement);
      for (Block* part : {&statement.body, &statement.otherwise})
        for_each_copy(*part, level, inner, visit, loop ? join(outer, {loop}) : outer);
    }
  }
}

void place_stage(const StagePlan& stage, const Plan& plan, Nest& nest) {
  Placer placer(stage, plan, nest);
  for (Phase& phase : nest.phases) {
    if (!reads_of(stage, phase.body).empty()) placer.place(phase);
  }
}

}  // namespace tenon::kernel
