// Line buffers and window buffers, in the form that synthesis tools want. Each iteration shifts the
// buffer and reads only what is new, and the loop starts early, so that the first window is full.

#include <algorithm>

#include "kernel/reduction.h"
#include "kernel/schedule/nest.h"

namespace tenon::kernel {
namespace {

constexpr int64_t kMostUnrolled = 16;

// The first iteration in which any of these is reached.
Dim first_iteration(const std::vector<Access>& reads, const Loop& loop) {
  std::optional<Dim> first;
  for (const Access& read : reads) {
    Dim own = loop.begin;
    for (const Dim& started : read.warm_ups) {
      if (started.depends_on(loop.symbol)) own = max(own, loop.symbol - started);
    }
    first = min(own, first.value_or(own));
  }
  return *first;
}

Block guarded(std::vector<Dim> conditions, Block block, const Context& context,
              bool skips_warm_up) {
  std::erase_if(conditions,
                [&](const Dim& each) { return context.facts.proves_nonnegative(each); });
  if (conditions.empty()) return block;
  return {{Guard{std::move(conditions), skips_warm_up}, {}, std::move(block)}};
}

class ShiftingBuffer {
 public:
  ShiftingBuffer(const StagePlan& stage, Statement& statement, const Context& around, Nest& nest)
      : stage_(stage),
        statement_(statement),
        loop_(*statement.as<Loop>()),
        around_(around),
        nest_(nest),
        array_(stage.results[0]) {}

  bool place() {
    Context inside = around_;
    inside.enter(statement_);
    const std::vector<Access> reads = find_accesses(statement_.body, array_->id);
    box_ = touched_box(reads, inside.facts);
    if (!find_window()) return false;
    first_ = first_iteration(reads, loop_);
    Shape shape;
    for (const Span& span : box_) shape.push_back(inside.most(span.extent()));
    buffer_ = std::make_shared<const Array>(Array{array_->id, array_->name, array_->type, shape});

    std::vector<Dim> started;
    Box fresh = box_;
    Statement* inner = find_inner_loop(inside, fresh, started);
    Block& body = inner != nullptr ? inner->body : statement_.body;
    redirect_reads(body);

    const Dim begin = first_ - ceil_div(window_ - step_, step_);
    const Dim old_begin =
        std::exchange(loop_.begin, around_.facts.simplify(min(loop_.begin, begin)));
    loop_.most = around_.most(loop_.end - loop_.begin);
    inside = around_;
    inside.enter(statement_);
    if (inner != nullptr) inside.enter(*inner);
    started.push_back(loop_.symbol - begin);
    body = join(guarded(started, update(fresh, 0, {}, inside), inside, true),
                guarded({loop_.symbol - old_begin}, std::move(body), inside, true));
    statement_ = {Allocate::whole(buffer_), {}, {std::move(statement_)}};
    return true;
  }

 private:
  bool find_window() {
    const auto moves = [&](const Span& span) { return span.depends_on(loop_.symbol); };
    const auto count = std::ranges::count_if(box_, moves);
    if (count != 1) {
      fail({}, "{} of the indices into {} move with {}, expected one",
           count == 0 ? "none" : "several", source_name(), loop_.name);
    }
    axis_ = std::ranges::find_if(box_, moves) - box_.begin();
    const std::optional<Dim> step = box_[axis_].low.stride(loop_.symbol);
    if (!step || !step->is_constant() || !box_[axis_].extent().is_constant()) return false;
    step_ = step->offset();
    window_ = box_[axis_].extent().offset();
    if (step_ < 0)
      fail({}, "the window of {} moves backward as {} runs", source_name(), loop_.name);
    if (step_ >= window_) {
      fail({}, "there is nothing to reuse: the window of {} is {} wide, and moves by {} as {} runs",
           source_name(), window_, step_, loop_.name);
    }
    return true;
  }

  std::string source_name() const {
    const Node& source = innermost(stage_.values[0]);
    return nest_.spelling.arrays.at(source.op == Op::Load ? source.array->id : array_->id);
  }

  // If the next loop goes through the lines a column at a time, they are filled there too. That
  // leaves one perfect nest to pipeline.
  Statement* find_inner_loop(Context context, Box& fresh, std::vector<Dim>& started) const {
    Statement* inner = &statement_;
    do {
      if (inner->body.size() != 1) return nullptr;
      inner = inner->body.data();
    } while (inner->as<Allocate>());
    const Loop* loop = inner->as<Loop>();
    if (loop == nullptr || loop->style == LoopStyle::Parallel || loop->style == LoopStyle::Vector ||
        loop->begin.depends_on(loop_.symbol) || loop->end.depends_on(loop_.symbol)) {
      return nullptr;
    }
    context.enter(*inner);
    const std::vector<Access> reads = find_accesses(inner->body, array_->id);
    const Box column = touched_box(reads, context.facts);
    const auto never_returns = [&](const Span& span) {
      const std::optional<Dim> step = span.low.stride(loop->symbol);
      return step && step->is_constant() && span.extent().is_constant() &&
             step->offset() >= span.extent().offset();
    };
    if (column[axis_].depends_on(loop->symbol) || std::ranges::none_of(column, never_returns))
      return nullptr;
    fresh = column;
    started.push_back(loop->symbol - first_iteration(reads, *loop));
    return inner;
  }

  Expr slot(Index index) const {
    for (size_t k = 0; k < index.size(); ++k) index[k] = index[k] - box_[k].low;
    return load(buffer_, std::move(index));
  }

  void redirect_reads(Block& block) const {
    rewrite(block, [&](const Expr&, const Node& node) -> std::optional<Expr> {
      if (node.op != Op::Load || node.array->id != array_->id) return std::nullopt;
      return slot(node.dims);
    });
  }

  Block repeat(const Dim& count, const std::string& name, const Context& context,
               const std::function<Block(const Dim&, const Context&)>& body) const {
    if (count == 1) return body(0, context);
    const Dim most = context.most(count);
    const bool unrolls = most.constant().value_or(INT64_MAX) <= kMostUnrolled;
    Statement statement = {Loop{.symbol = nest_.new_counter(name),
                                .end = count,
                                .name = name,
                                .stage = stage_.name,
                                .most = most,
                                .style = unrolls ? LoopStyle::Unrolled : LoopStyle::Serial,
                                .takes_attachments = false}};
    Context inner = context;
    inner.enter(statement);
    statement.body = body(statement.as<Loop>()->symbol, inner);
    return {std::move(statement)};
  }

  // Loops over the other axes, from axis `k` on, and then shifts and fills along the moving one.
  Block update(const Box& fresh, size_t k, const Index& outer, const Context& context) const {
    if (k == axis_) return update(fresh, k + 1, join(outer, {0}), context);
    if (k < fresh.size()) {
      return repeat(fresh[k].extent(), info(stage_.axes[k]).name, context,
                    [&](const Dim& offset, const Context& inner) {
                      return update(fresh, k + 1, join(outer, {fresh[k].low + offset}), inner);
                    });
    }
    const auto at = [&](const Dim& position) {
      Index index = outer;
      index[axis_] = box_[axis_].low + position;
      return index;
    };
    const Block shift =
        repeat(window_ - step_, "shift", context, [&](const Dim& position, const Context&) {
          return Block{make_store({slot(at(position))}, {slot(at(position + step_))})};
        });
    return join(
        shift, repeat(step_, "fill", context, [&](const Dim& offset, const Context& inner) {
          const Index index = at(window_ - step_ + offset);
          std::vector<Dim> is_needed = {index[axis_] -
                                        box_[axis_].low.substitute(loop_.symbol, first_)};
          Substitution values;
          for (size_t each = 0; each < index.size(); ++each) {
            is_needed.insert(is_needed.end(), {index[each], array_->shape[each] - 1 - index[each]});
            values[stage_.axes[each]] = index[each];
          }
          if (is_needed[0] == index[axis_]) is_needed.erase(is_needed.begin());
          return guarded(
              is_needed,
              {make_store({slot(index)}, expand_reductions(substitute(stage_.values, values)))},
              inner, false);
        }));
  }

  const StagePlan& stage_;
  Statement& statement_;
  Loop& loop_;
  const Context& around_;
  Nest& nest_;
  ArrayRef array_, buffer_;
  Box box_;
  size_t axis_ = 0;
  int64_t window_ = 0, step_ = 0;
  Dim first_;
};

}  // namespace

bool place_shifting_buffer(const StagePlan& stage, Statement& loop, const Context& context,
                           Nest& nest) {
  return ShiftingBuffer(stage, loop, context, nest).place();
}

}  // namespace tenon::kernel
