// One stage's loops: their ranges, their tails, and the totals of its reduction.

#include <algorithm>

#include "kernel/reduction.h"
#include "kernel/schedule/band.h"
#include "kernel/schedule/nest.h"

namespace tenon::kernel {
namespace {

// Elements of a tile of totals.
constexpr int64_t kMostInRegisters = 2048;

// Of the narrowest elements that the stage touches, unless that would take too many of the widest.
int64_t vector_element_bytes(const StagePlan& stage) {
  constexpr int64_t kMostRegistersForOneValue = 4;
  int64_t narrowest = storage_of(stage.results[0]->type).bytes();
  int64_t widest = narrowest;
  for (const Expr& x : in_order(stage.operands())) {
    if (x->op != Op::Load) continue;
    narrowest = std::min(narrowest, storage_of(x->type).bytes());
    widest = std::max(widest, storage_of(x->type).bytes());
  }
  return std::max(narrowest, widest / kMostRegistersForOneValue);
}

class BandBuilder {
 public:
  using Constraints = std::vector<BandShape::Constraint>;
  using Body = std::function<Block(const Context&, const Constraints&)>;

  BandBuilder(const StagePlan& stage, int band, const std::map<Symbol, Span>& spans,
              const Context& context, Nest& nest)
      : stage_(stage), element_bytes_(vector_element_bytes(stage)) {
    for (const PlannedLoop& loop : stage.loops) {
      if (loop.band != band) continue;
      loops.push_back(&loop);
      counters_[loop.axis] = nest.new_counter(loop.name);
    }
    shape = shape_band(stage.relations, spans, counters_, context.facts);
  }

  std::vector<const PlannedLoop*> loops;
  BandShape shape;

  // Nests these loops around `body`, which gets the constraints that they leave.
  Block nest(std::span<const PlannedLoop* const> own, const Context& context,
             Constraints constraints, const Body& body, bool takes_attachments = true) const {
    std::vector<Dim> guards;
    std::erase_if(constraints, [&](const BandShape::Constraint& constraint) {
      if (context.facts.proves_nonnegative(constraint.nonnegative)) return true;
      if (!is_decided(constraint.nonnegative, context) ||
          (constraint.reduces && !has_reduced(context)))
        return false;
      guards.push_back(constraint.nonnegative);
      return true;
    });
    Block block = own.empty() ? body(context, constraints)
                              : nest_first(own, context, constraints, body, takes_attachments);
    if (guards.empty()) return block;
    return {{Guard{guards}, {}, std::move(block)}};
  }

  Symbol counter(const PlannedLoop& loop) const { return *counters_.at(loop.axis).symbol(); }

 private:
  static bool is_bound(Symbol symbol, const Context& context) {
    return std::ranges::count(context.binders, symbol, &Access::Binder::symbol) > 0;
  }

  bool is_decided(const Dim& dim, const Context& context) const {
    return std::ranges::all_of(loops, [&](const PlannedLoop* loop) {
      return !dim.depends_on(counter(*loop)) || is_bound(counter(*loop), context);
    });
  }

  // Outside a reduction's loops, its constraints must not keep a total from being set up or
  // written.
  bool has_reduced(const Context& context) const {
    return std::ranges::any_of(loops, [&](const PlannedLoop* loop) {
      return loop->reduces && is_bound(counter(*loop), context);
    });
  }

  // The end that a constraint puts on a loop: from there on it fails even at the start of those
  // within.
  std::optional<Dim> end_from(Dim nonnegative, Symbol symbol, const Context& context) const {
    const std::optional<Dim> stride = nonnegative.stride(symbol);
    if (!stride || !stride->is_constant() || stride->offset() >= 0) return std::nullopt;
    for (const PlannedLoop* other : loops) {
      const Symbol inner = counter(*other);
      if (inner == symbol || is_bound(inner, context) || !nonnegative.depends_on(inner)) continue;
      const std::optional<Dim> fall = nonnegative.stride(inner);
      if (!fall || !context.facts.proves_nonnegative(-*fall)) return std::nullopt;
      nonnegative = nonnegative.substitute(inner, shape.spans.at(other->axis).low);
    }
    return floor_div(nonnegative.substitute(symbol, 0), -*stride) + 1;
  }

  int64_t most_lanes(const PlannedLoop& loop, const Context& context) const {
    if (loop.style != LoopStyle::Vector) return 1;
    const int64_t most =
        context.most(shape.spans.at(loop.axis).extent()).constant().value_or(kMostInRegisters);
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(most, kMostInRegisters)));
  }

  Block nest_first(std::span<const PlannedLoop* const> own, const Context& context,
                   Constraints constraints, const Body& body, bool takes_attachments) const {
    const PlannedLoop& planned = *own[0];
    const Span& span = shape.spans.at(planned.axis);
    Loop loop = {counter(planned),
                 span.low,
                 span.high + 1,
                 planned.name,
                 stage_.name,
                 planned.axis,
                 0,
                 planned.style,
                 planned.unroll,
                 planned.interval,
                 element_bytes_,
                 most_lanes(planned, context),
                 takes_attachments};
    const bool is_reducing = planned.reduces || has_reduced(context);
    std::erase_if(constraints, [&](const BandShape::Constraint& constraint) {
      const std::optional<Dim> end = constraint.reduces && !is_reducing
                                         ? std::nullopt
                                         : end_from(constraint.nonnegative, loop.symbol, context);
      if (end && !context.proves(*end - loop.end)) loop.end = min(loop.end, *end);
      return end && is_decided(constraint.nonnegative.substitute(loop.symbol, 0), context);
    });
    loop.end = context.facts.simplify(loop.end);

    std::vector<Loop> pieces = {loop};
    if (planned.style == LoopStyle::Serial && shape.whole_counts.contains(planned.axis)) {
      pieces.push_back(loop);
      pieces[0].end = pieces[1].begin =
          context.facts.simplify(min(shape.whole_counts.at(planned.axis), max(loop.end, 0)));
      if (pieces[0].end == 0) pieces.erase(pieces.begin());
    }
    Block block;
    for (Loop& piece : pieces) {
      piece.most = context.most(piece.end - piece.begin);
      Context inner = context;
      inner.enter(block.emplace_back(Statement{piece}));
      block.back().body = nest(own.subspan(1), inner, constraints, body, takes_attachments);
    }
    return block;
  }

  const StagePlan& stage_;
  int64_t element_bytes_;
  Substitution counters_;
};

Exprs elements(const std::vector<ArrayRef>& arrays, const Index& index) {
  Exprs all;
  for (const ArrayRef& array : arrays) all.push_back(load(array, index));
  return all;
}

Block wrap_in(const std::vector<Allocate>& memories, Block block) {
  for (const Allocate& memory : memories) block = {{memory, {}, std::move(block)}};
  return block;
}

// A reduction's totals are set up outside its outermost loop, with an element for each iteration of
// the other loops within that, and written out afterwards. So a tail that overlaps adds nothing
// twice.
class ComputeBuilder {
 public:
  ComputeBuilder(const StagePlan& stage, const Box& box, const Context& context, Nest& nest)
      : stage_(stage), nest_(nest), band_(stage, 0, spans_of(stage, box), context, nest) {
    // Other reductions may be over the main one's axes, so those are replaced only within it.
    Substitution outside = band_.shape.values;
    for (const Symbol axis : stage.reduce_axes) outside.erase(axis);
    values_ = substitute(narrow_sums(stage.values), outside);
    if (!stage.reduce_axes.empty()) {
      reduce_ = main_reduction(values_, stage.reduce_axes).value();
      terms_ = substitute((*reduce_)->operands, band_.shape.values);
    }
    results_ = elements(
        stage.results, substitute(Index(stage.axes.begin(), stage.axes.end()), band_.shape.values));
  }

  Block build(const Context& context) {
    const Loops loops = band_.loops;
    size_t outer = std::ranges::find(loops, true, &PlannedLoop::reduces) - loops.begin();
    if (stage_.buffer_axis) {
      const size_t buffered =
          std::ranges::find(loops, *stage_.buffer_axis, &PlannedLoop::axis) - loops.begin() + 1;
      if (buffered > outer)
        fail({}, "the buffer of {} at {} would be within the reduction loop {}", stage_.name,
             loops[buffered - 1]->name, loops[outer]->name);
      outer = buffered;
    }
    Constraints constraints = band_.shape.constraints;
    for (const Dim& own : substitute(stage_.constraints, band_.shape.values))
      constraints.push_back({own, true});
    return band_.nest(loops.first(outer), context, constraints,
                      [&](const Context& inner, const Constraints& left) {
                        if (!reduce_ && !stage_.buffer_axis)
                          return Block{make_store(results_, expand_reductions(values_))};
                        return accumulate(loops.subspan(outer), inner, left);
                      });
  }

 private:
  using Loops = std::span<const PlannedLoop* const>;
  using Constraints = BandBuilder::Constraints;

  static std::map<Symbol, Span> spans_of(const StagePlan& stage, const Box& box) {
    std::map<Symbol, Span> spans = declared_spans(stage.reduce_axes);
    for (size_t k = 0; k < stage.axes.size(); ++k) spans[stage.axes[k]] = box[k];
    return spans;
  }

  static bool is_unrolled(const PlannedLoop* loop) { return loop->style >= LoopStyle::Vector; }

  // One array for each total, with an axis for each of the loops that do not reduce.
  std::pair<std::vector<Allocate>, Exprs> make_totals(const std::string& suffix, Loops spatial,
                                                      const Context& context,
                                                      const ArrayRef& named = {}) {
    Shape shape;
    Index index;
    for (const PlannedLoop* loop : spatial) {
      const Span& span = band_.shape.spans.at(loop->axis);
      shape.push_back(context.most(span.extent()));
      index.push_back(band_.counter(*loop) - span.low);
    }
    std::vector<Allocate> memories;
    std::vector<ArrayRef> arrays;
    for (size_t k = 0; k < (reduce_ ? terms_ : values_).size(); ++k) {
      const Type& type = reduce_ ? (*reduce_)->reduction->totals[k] : values_[k]->type;
      arrays.push_back(
          named && k == 0
              ? std::make_shared<const Array>(Array{named->id, named->name, type, shape})
              : nest_.new_array(stage_.name + suffix + (k > 0 ? std::to_string(k) : ""), type,
                                shape));
      memories.push_back(Allocate::whole(arrays.back()));
      memories.back().fits_registers =
          std::ranges::all_of(spatial, is_unrolled) &&
          element_count(shape).constant().value_or(INT64_MAX) <= kMostInRegisters;
    }
    return {memories, elements(arrays, index)};
  }

  Block assign(Loops spatial, const Context& context, Constraints constraints, const Exprs& places,
               const Exprs& values) const {
    std::erase_if(constraints, [](const BandShape::Constraint& each) { return each.reduces; });
    return band_.nest(
        spatial, context, constraints, [&](auto&&...) { return Block{make_store(places, values)}; },
        false);
  }

  static std::vector<const PlannedLoop*> without_reducing(Loops loops) {
    std::vector<const PlannedLoop*> spatial(loops.begin(), loops.end());
    std::erase_if(spatial, [](const PlannedLoop* loop) { return loop->reduces; });
    return spatial;
  }

  Block accumulate(Loops loops, const Context& context, const Constraints& constraints) {
    const std::vector<const PlannedLoop*> spatial = without_reducing(loops);
    const auto [memories, totals] = make_totals("_total", spatial, context, stage_.buffer);
    Block block = reduce_ ? assign(spatial, context, constraints, totals,
                                   (*reduce_)->reduction->first_totals())
                          : Block();
    block = join(std::move(block),
                 update(loops, context, constraints, totals, !memories[0].fits_registers));
    const Exprs finished =
        !reduce_ ? totals : rewrite(values_, [&, &totals = totals](const Expr& old, const Node&) {
          return old->op == Op::Pick && old->operands[0].get() == reduce_->get()
                     ? std::optional(totals[old->number])
                     : std::nullopt;
        });
    return wrap_in(memories, join(std::move(block), assign(spatial, context, constraints, results_,
                                                           expand_reductions(finished))));
  }

  // If the innermost loops reduce into a tile that is unrolled, the tile moves to registers
  // meanwhile.
  Block update(Loops loops, const Context& context, const Constraints& constraints,
               const Exprs& totals, bool may_promote) {
    size_t first = loops.size();
    while (first > 0 && (loops[first - 1]->reduces || is_unrolled(loops[first - 1]))) --first;
    while (first < loops.size() && !loops[first]->reduces) ++first;
    if (!may_promote || first == loops.size()) {
      const Exprs next =
          expand_reductions(reduce_ ? (*reduce_)->reduction->next_totals(totals, terms_) : values_);
      return band_.nest(loops, context, constraints,
                        [&](auto&&...) { return Block{make_store(totals, next)}; });
    }
    return band_.nest(
        loops.first(first), context, constraints,
        [&](const Context& inner, const Constraints& left) {
          const std::vector<const PlannedLoop*> tile = without_reducing(loops.subspan(first));
          const auto [memories, registers] = make_totals("_tile", tile, inner);
          if (!memories[0].fits_registers)
            return update(loops.subspan(first), inner, left, totals, false);
          return wrap_in(memories,
                         join(join(assign(tile, inner, left, registers, totals),
                                   update(loops.subspan(first), inner, left, registers, false)),
                              assign(tile, inner, left, totals, registers)));
        });
  }

  const StagePlan& stage_;
  Nest& nest_;
  BandBuilder band_;
  Exprs values_, results_, terms_;
  std::optional<Expr> reduce_;
};

Block program_loops(const StagePlan& stage, Block block, const Context& context, Nest& nest) {
  Block result;
  for (Statement& statement : block) {
    if (!statement.as<Loop>()) {
      Context inner = context;
      inner.enter(statement);
      if (statement.as<Store>()) statement.operands = narrow_sums(statement.operands);
      statement.operands = expand_reductions(statement.operands);
      statement.body = program_loops(stage, std::move(statement.body), inner, nest);
      statement.otherwise = program_loops(stage, std::move(statement.otherwise), inner, nest);
      result.push_back(std::move(statement));
      continue;
    }
    const auto starts_here = [&](const std::vector<Symbol>& band) {
      return band[0] == statement.as<Loop>()->symbol;
    };
    const auto band = std::ranges::find_if(stage.bands, starts_here);
    std::map<Symbol, Span> spans;
    Statement* last = &statement;
    for (const Symbol axis : *band) {
      if (!spans.empty()) last = last->body.data();
      spans[axis] = {last->as<Loop>()->begin, last->as<Loop>()->end - 1};
    }
    const BandBuilder builder(stage, static_cast<int>(band - stage.bands.begin()), spans, context,
                              nest);
    substitute(last->body, builder.shape.values);
    result =
        join(std::move(result), builder.nest(builder.loops, context, builder.shape.constraints,
                                             [&](const Context& inner, auto&&) {
                                               return program_loops(stage, last->body, inner, nest);
                                             }));
  }
  return result;
}

}  // namespace

Block make_stage_loops(const StagePlan& stage, const Box& box, const Context& context, Nest& nest) {
  if (stage.kind == Definition::Program) return program_loops(stage, stage.body, context, nest);
  return ComputeBuilder(stage, box, context, nest).build(context);
}

}  // namespace tenon::kernel
