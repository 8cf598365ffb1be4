// The expressions that branch, loop or call: lazy selects, folds and host calls.

#include <algorithm>

#include "kernel/emit/values.h"
#include "loops/hoisting.h"

namespace tenon::kernel {
namespace {

using loops::Value;
using Variables = std::vector<loops::Variable>;

bool reads_memory(const Expr& x) {
  return std::ranges::any_of(in_order({x}),
                             [](const Expr& each) { return each->array != nullptr; });
}

}  // namespace

Number ValueEmitter::choose_lazily(const Node& select) {
  const Exprs& x = select.operands;
  const Value condition = emit(x[0]).value();
  for (const Expr& shared : certain_in_both(x[1], x[2])) emit(shared);

  const Type type = is_integer(select.type)
                        ? exact_type(select.needed_type().is_signed(), widths_.at(&select))
                        : select.type;
  const Variables result = w_.make_variables(type, b_.lanes());
  const auto side = [&](size_t which) -> loops::Builder::Body {
    return [&, which] { scoped([&] { w_.write(result, emit(x[which]), type); }); };
  };
  const std::optional<Dim> affine =
      x[0]->op == Op::Holds ? std::optional(w_.dim(x[0]->dims[0])) : std::nullopt;
  const size_t usual = reads_memory(x[1]) ? 1 : 2;
  const std::vector<Dim> takes_usual =
      affine ? conjuncts(usual == 1 ? *affine : negation(*affine)) : std::vector<Dim>();
  if (affine && !b_.varies_by_lane(*affine)) {
    b_.guard(takes_usual, side(usual), side(3 - usual));
  } else if (b_.type(condition).lanes == 1 && !affine) {
    b_.branch(condition, side(1), side(2));
  } else {
    const auto by_lane = [&] {
      w_.write(result,
               is_integer(type) ? Number{{b_.index_value(0, kU8)}}
                                : Number{{b_.constant({storage_of(type).element})}},
               type);
      choose_in_each_lane(select, result);
    };
    // Away from the edges, all lanes take the side that reads.
    const bool is_by_position =
        affine && !mask_ && !b_.varies_by_lane(affine->substitute(kLane, 0));
    const auto in_all = is_by_position ? loops::for_whole_range(takes_usual, kLane, 0,
                                                                b_.active_lanes(), b_.facts())
                                       : std::nullopt;
    in_all ? b_.guard(*in_all, side(usual), by_lane) : by_lane();
  }
  return w_.read(result, type);
}

void ValueEmitter::choose_in_each_lane(const Node& select, const Variables& result) {
  const Value condition = emit(select.operands[0]).value();
  for (const size_t which : {1, 2}) {
    scoped([&] {
      const Value takes = b_.compute(
          ScalarOp::And,
          {which == 1 ? condition : b_.compute(ScalarOp::Not, {condition}), wanted_lanes()});
      mask_ = takes;
      b_.branch(b_.any_lane(takes), [&] {
        const Number chosen = as(select.operands[which], select);
        for (size_t k = 0; k < result.size(); ++k) {
          b_.write(result[k],
                   b_.compute(ScalarOp::Select, {takes, chosen.limbs[k], b_.read(result[k])}));
        }
      });
    });
  }
}

Number ValueEmitter::fold(const Node& fold, int number) {
  if (known_.contains(&fold)) return known_.at(&fold)[number];
  const size_t count = fold.operands.size() / 3;
  const auto type = [&](size_t k) -> const Type& { return fold.operands[k]->type; };
  std::vector<Variables> totals;
  for (size_t k = 0; k < count; ++k) {
    totals.push_back(w_.make_variables(type(k), b_.lanes()));
    w_.write(totals[k], emit(fold.operands[count + k]), type(k));
  }
  const std::function<void(size_t)> loop = [&](size_t depth) {
    if (depth < fold.bound.size()) {
      return b_.loop(w_.dim(fold.dims[2 * depth]), w_.dim(fold.dims[2 * depth + 1]),
                     [&](const Dim& counter) {
                       w_.symbols[fold.bound[depth]] = counter;
                       loop(depth + 1);
                     });
    }
    std::vector<Number> next;
    for (size_t k = 0; k < count; ++k)
      remember(*fold.operands[k].get(), {w_.read(totals[k], type(k))});
    for (size_t k = 0; k < count; ++k) next.push_back(emit(fold.operands[2 * count + k]));
    for (size_t k = 0; k < count; ++k) w_.write(totals[k], next[k], type(k));
  };
  scoped([&] { loop(0); });
  std::vector<Number> results;
  for (size_t k = 0; k < count; ++k) results.push_back(w_.read(totals[k], type(k)));
  remember(fold, results);
  return results[number];
}

Value ValueEmitter::call_once(const Node& node, std::vector<Value> numbers) {
  using Argument = loops::CallHost::Argument;
  loops::CallHost call = {node.text};
  for (const Expr& x : node.operands) {
    Argument& argument = call.arguments.emplace_back();
    if (x->op == Op::Text) argument = {Argument::Text, x->text};
    if (x->op == Op::Whole)
      argument = {x->number == 1 ? Argument::ResultTensor : Argument::Tensor, "",
                  w_.memories.at(x->array->id).buffer};
  }
  const Location outer = b_.move_to(node.location);
  Value result = loops::kNoValue;
  if (node.type.is_bool()) {  // no one wants what it returns
    b_.append(std::move(call), std::move(numbers));
    result = b_.constant({kBool});
  } else {
    result = b_.append(std::move(call), std::move(numbers), {storage_of(node.type).element});
  }
  b_.move_to(outer);
  return result;
}

// In a vectorized loop, each lane that is wanted makes its own call, in order.
Number ValueEmitter::call(const Node& node) {
  std::vector<Value> numbers;
  for (const Expr& x : node.operands) {
    if (x->op != Op::Text && x->op != Op::Whole)
      numbers.push_back(w_.in_machine_type(emit(x), x->type).value());
  }
  if (b_.lanes() == 1) return {{call_once(node, numbers)}, node.type.is_signed()};
  const auto spill = [&](Value x) {
    const loops::BufferId lanes =
        b_.add_buffer({"lanes", b_.type(x).element, {b_.lanes()}, loops::Buffer::Scratch});
    b_.store(lanes, {kLane}, x);
    return lanes;
  };
  std::vector<loops::BufferId> arguments;
  for (const Value number : numbers) arguments.push_back(spill(number));
  const loops::BufferId wanted = spill(wanted_lanes());
  const loops::BufferId results = spill(b_.constant({storage_of(node.type).element}));
  b_.loop(0, b_.active_lanes(), [&](const Dim& lane) {
    b_.branch(b_.load(wanted, {lane}), [&] {
      for (size_t k = 0; k < numbers.size(); ++k) numbers[k] = b_.load(arguments[k], {lane});
      b_.store(results, {lane}, call_once(node, numbers));
    });
  });
  return {{b_.load(results, {kLane})}, node.type.is_signed()};
}

}  // namespace tenon::kernel
