// The statements of imperative stages. Control that leaves a scope early sets a flag, which the
// rest of that scope tests; so a schedule sees only structured loops.

#include <algorithm>
#include <ranges>

#include "kernel/access.h"
#include "kernel/arithmetic.h"
#include "kernel/places.h"
#include "kernel/recorder.h"

namespace tenon::kernel {
namespace {

// After an if_ that was a stage of its own: what holds if none of its branches ran.
thread_local std::optional<Expr> no_stage_branch_ran;

Expr none_set(const Frame& frame) {
  Expr condition = frame.exit_flag ? !(*frame.exit_flag)() : Expr(true);
  for (const Tensor& flag : frame.outer_exits)
    condition = condition.get()->op == Op::Holds ? !flag() : condition && !flag();
  return condition;
}

Block with_zeroed(const std::optional<Tensor>& local, Block body) {
  if (!local) return body;
  body.insert(body.begin(), make_store({(*local)()}, {cast(local->dtype(), 0)}));
  return {{Allocate::whole(local->state().array), {}, std::move(body)}};
}

// `block` is the frame's one loop, or else its function's body.
Block with_exits(Block block, const Frame& frame) {
  if (frame.kind == Frame::Looping && (frame.exit_flag || !frame.outer_exits.empty())) {
    Statement* loop = &block[0];
    while (loop->as<Bind>()) loop = &loop->body[0];
    if (loop->as<While>()) {
      loop->operands[0] = select(none_set(frame), loop->operands[0], false);
    } else {
      loop->body = {{If{}, {none_set(frame)}, std::move(loop->body)}};
    }
  }
  return with_zeroed(frame.exit_flag, std::move(block));
}

Frame& enclosing(Frame::Kind kind, std::string_view statement) {
  for (Frame& frame : std::views::reverse(open_frames())) {
    if (frame.kind == kind) return frame;
    if (frame.kind == Frame::Function) break;
  }
  fail({}, "{} is outside any {}", statement,
       kind == Frame::Looping ? "for_ or while_" : "sub-function");
}

void leave(Frame& scope) {
  if (!scope.exit_flag)
    scope.exit_flag =
        make_tensor(scope.kind == Frame::Looping ? "has_broken" : "has_returned", Bool(), {});
  record(make_store({(*scope.exit_flag)()}, {true}));
  leave_if_set(open_frames().back(), *scope.exit_flag);
}

void record_or_make_stage(Statement statement, const std::string& name, const Where& where) {
  if (is_recording()) return record(std::move(statement));
  const Recording recording(name, where);
  record(std::move(statement));
  recording.finish({}, {}, nullptr);
}

}  // namespace

Scope::Scope(Scope&& other) noexcept
    : id_(std::exchange(other.id_, 0)),
      after_closing_(std::move(other.after_closing_)),
      axis_(std::move(other.axis_)),
      result_(std::move(other.result_)) {}

void Scope::abandon() const { abandon_frame(id_); }

void Scope::close() {
  if (!is_recording() || open_frames().back().id != id_) close_frame(id_);  // which says why not
  Frame& frame = open_frames().back();
  const Where where = frame.where;
  const std::optional<Tensor> result = frame.result;
  const Frame exits = {
      .kind = frame.kind, .exit_flag = frame.exit_flag, .outer_exits = frame.outer_exits};
  frame.enclose = [=, own = frame.enclose](Block body) {
    body = with_exits(own ? own(std::move(body)) : std::move(body), exits);
    if (result) body.insert(body.begin(), make_store({(*result)()}, {cast(result->dtype(), 0)}));
    return body;
  };
  located(where, [&] {
    const DefinitionRef source =
        close_frame(id_, result ? std::vector{result->state().array} : std::vector<ArrayRef>());
    no_stage_branch_ran.reset();
    if (after_closing_) after_closing_();
    if (!result) return;
    set_source(*result, source);
    result_ = (*result)(where);
  });
}

Scope Scope::stage(const std::string& name, const Where& where) {
  return Scope(open_frame(Frame::Plain, name, where));
}

Scope Scope::function(const std::string& name, const std::optional<Type>& dtype,
                      const Where& where) {
  Scope scope(open_frame(Frame::Function, name, where));
  if (dtype) open_frames().back().result = make_tensor(name, *dtype, {});
  return scope;
}

Scope Scope::for_(const Expr& begin, const Expr& end, int64_t step, const std::string& name,
                  const Where& where) {
  return located(where, [&] {
    if (step == 0 || step == INT64_MIN) fail({}, "the step of {} is {}", name, step);
    Exprs bindings;
    const Dim first = as_bound(begin, bindings);
    const Dim last = as_bound(end, bindings);
    const Dim count = step > 0 ? ceil_div(last - first, step) : ceil_div(first - last, -step);
    const Loop loop = {.begin = step == 1 ? first : 0, .end = step == 1 ? last : count};
    const Symbol counter =
        declare_counter(name, SymbolInfo::Counter, loop.begin, loop.end, locate(where));
    const Expr position = expr_of(step == 1 ? Dim(counter) : first + step * Dim(counter));

    Scope scope(open_frame(Frame::Looping, name + "_loop", where));
    scope.axis_ = Axis{position, counter.index};
    open_frames().back().enclose = [=](Block body) {
      body = {{Loop{counter, loop.begin, loop.end}, {}, std::move(body)}};
      for (const Expr& binding : std::views::reverse(bindings))
        body = {{Bind{}, {binding}, std::move(body)}};
      return body;
    };
    return scope;
  });
}

Scope Scope::while_(const Expr& condition, const Where& where) {
  const Expr test = located(where, [&] { return truth(condition); });
  Scope scope(open_frame(Frame::Looping, "while_loop", where));
  open_frames().back().enclose = [=](Block body) {
    return Block{{While{}, {test}, std::move(body)}};
  };
  return scope;
}

Scope Scope::branch(const std::optional<Expr>& condition, bool continues, const Where& where) {
  return located(where, [&] {
    const bool is_nested = is_recording();
    if (continues && !(is_nested ? open_frames().back().last_branch.has_value()
                                 : no_stage_branch_ran.has_value())) {
      fail({}, "{} does not follow an if_ or an elif_", condition ? "elif_" : "else_");
    }
    std::optional<Expr> test = condition ? std::optional(truth(*condition)) : std::nullopt;
    std::optional<Expr> none_ran = test ? std::optional(!*test) : std::nullopt;
    if (continues && !is_nested) {
      if (test) none_ran = select(*no_stage_branch_ran, *none_ran, false);
      test = test ? select(*no_stage_branch_ran, *test, false) : *no_stage_branch_ran;
    }
    const size_t position = !is_nested  ? 0
                            : continues ? *open_frames().back().last_branch
                                        : open_frames().back().block.size();

    Scope scope(open_frame(Frame::Plain, "branch", where));
    open_frames().back().continues_branch = continues && is_nested;
    open_frames().back().enclose = [=](Block body) {
      return test ? Block{{If{}, {*test}, std::move(body)}} : body;
    };
    scope.after_closing_ = [=] {
      if (!is_nested) return void(no_stage_branch_ran = none_ran);
      Frame& outer = open_frames().back();
      outer.last_branch = none_ran ? std::optional(position) : std::nullopt;
      outer.branch_count = continues ? outer.branch_count + 1 : 1;
    };
    return scope;
  });
}

Scope Scope::if_(const Expr& condition, const Where& where) {
  return branch(condition, false, where);
}
Scope Scope::elif_(const Expr& condition, const Where& where) {
  return branch(condition, true, where);
}
Scope Scope::else_(const Where& where) { return branch(std::nullopt, true, where); }

void store(const Expr& place, const Expr& value, const Where& where) {
  located(where, [&] {
    const Exprs& parts = place->operands;
    if (place->op == Op::Bits)
      return store(parts[0], with_bits(parts[0], parts[1], place->type.bits, value), where);
    if (place->op == Op::Reinterpret)
      return store(parts[0], reinterpret(parts[0]->type, cast(place->type, value)), where);
    if (innermost(place).op != Op::Load) {
      fail({}, "cannot store to {}, which is not an element of a tensor, or bits of one",
           to_string(place));
    }
    record_or_make_stage(make_store({place}, {cast(place->type, value)}),
                         innermost(place).array->name + "_store", where);
  });
}

void evaluate(const Expr& x, const Where& where) {
  located(where, [&] { record_or_make_stage({Evaluate{}, {settled(x)}}, "evaluate", where); });
}

void break_(const Where& where) {
  located(where, [&] { leave(enclosing(Frame::Looping, "break_")); });
}

void return_(const std::optional<Expr>& value, const Where& where) {
  located(where, [&] {
    Frame& function = enclosing(Frame::Function, "return_");
    if (value && !function.result)
      function.result = make_tensor(function.name, settled(*value)->type, {});
    if (value) store((*function.result)(), *value, where);
    if (&function != &open_frames().back() || !value) return leave(function);
    // It ends the function's own block, so it needs no flag, and what follows never runs.
    function.unclosed.push_back(function.block.size());
    function.block.push_back({If{}, {false}});
  });
}

Tensor scalar(const Expr& initial, const std::string& name, const std::optional<Type>& dtype,
              const Where& where) {
  // A counter that starts at 0 should not be one bit wide.
  const bool is_small_literal = initial.constant() && initial->range.fits(Int(32));
  return compute(
      {}, [&] { return initial; }, name, !dtype && is_small_literal ? Int(32) : dtype, where);
}

void update(const Tensor& tensor, const std::function<Expr(const Exprs&)>& element,
            const std::string& name, const Where& where) {
  std::vector<Scope> scopes;
  scopes.push_back(Scope::stage(name.empty() ? tensor.name() + "_update" : name, where));
  Exprs index;
  for (const Symbol axis : declare_axes(tensor.state().array->shape)) {
    scopes.push_back(Scope::for_(0, expr_of(info(axis).end), 1, info(axis).name, where));
    index.push_back(scopes.back().axis());
  }
  store(tensor.at(index, where), located(where, [&] { return element(index); }), where);
  for (Scope& scope : std::views::reverse(scopes)) scope.close();
}

}  // namespace tenon::kernel
