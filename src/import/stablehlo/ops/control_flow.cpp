// Calls, loops and branches, and the ops that only pass values along.

#include <algorithm>
#include <cctype>

#include "import/stablehlo/constraints/signature.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

// The mutable globals, if the op's regions touch any. They go through it as further values.
Arrays threaded_state(const Op& op) {
  const bool is_stateful = op.translator.program().traits_within(op.syntax) & kStateful;
  return is_stateful ? op.translator.frame().state : Arrays();
}

// Moves the last `count` arrays back into the state.
Arrays restore_state(const Op& op, Arrays arrays, size_t count) {
  if (count > 0)
    op.translator.frame().state.assign(arrays.end() - static_cast<ptrdiff_t>(count), arrays.end());
  arrays.resize(arrays.size() - count);
  return arrays;
}

Arrays conform_all(const Op& op, Arrays arrays, const Arrays& models, std::string_view role) {
  for (size_t i = 0; i < arrays.size(); ++i)
    arrays[i] = op.conform(arrays[i], models[i].shape, role);
  return arrays;
}

const mlir::Operation& checked_callee(const Op& op) {
  const mlir::Operation& callee = *op.translator.program().callee(op.syntax);
  const mlir::Type& type = function_type(callee);
  require_compatible(op, types_of(op.syntax.operands), type.members, "its operands");
  require_compatible(op, types_of(op.syntax.results), type.results, "its results");
  return callee;
}

Arrays call(Op& op) { return op.translator.call(checked_callee(op), op.operands); }

bool is_namespaced(std::string_view name) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) || c == '_' || c == '$' || c == '.';
  };
  return name.find('.') != name.npos && std::isalpha(static_cast<unsigned char>(name[0])) &&
         !name.ends_with('.') && name.find("..") == name.npos &&
         std::ranges::all_of(name, is_allowed);
}

// jax.export wraps CHLO ops as composites. The op itself beats its decomposition.
Arrays composite(Op& op) {
  const std::string& name = op.attributes.text("name");
  op.require(is_namespaced(name), "is named \"{}\"; expected NAMESPACE.NAME", name);
  const mlir::Operation& decomposition = checked_callee(op);
  const OpDefinition* own = name.starts_with("chlo.") ? find_op(name) : nullptr;
  if (!own || own->regions != 0) return op.translator.call(decomposition, op.operands);
  return op.translator.apply(*own, op.syntax, op.operands,
                             op.attributes.nested("composite_attributes"));
}

// The positions of the tensors that the body changes. It reads the others from outside the loop.
std::vector<size_t> changing_tensors(const mlir::Region& body, size_t state_count) {
  std::vector<size_t> changing;
  size_t position = 0;
  for (size_t i = 0; i < body.arguments.size(); ++i) {
    const bool changes = body.operations.back()->operands[i] != body.arguments[i];
    for (const size_t end = position + leaves(*body.arguments[i]->type).size(); position < end;
         ++position) {
      if (changes) changing.push_back(position);
    }
  }
  for (size_t i = 0; i < state_count; ++i) changing.push_back(position + i);
  return changing;
}

void check_loop(const Op& op) {
  const Types carried = types_of(op.syntax.operands);
  const mlir::Region& condition = op.syntax.regions[0];
  const mlir::Region& body = op.syntax.regions[1];
  require_compatible(op, types_of(condition.arguments), carried, "the arguments of its condition");
  require_compatible(op, types_of(body.arguments), carried, "the arguments of its body");
  require_compatible(op, returned_types(body), carried, "the results of its body");
  require_compatible(op, types_of(op.syntax.results), carried, "its results");
  const Types answer = returned_types(condition);
  op.require(answer.size() == 1 && answer[0]->spelling == "tensor<i1>",
             "has a condition that does not give one tensor<i1>");
  if (op.translator.program().traits_within(condition) & kWritesState) {
    op.unsupported("has a condition that writes a global or draws random numbers");
  }
}

Arrays while_loop(Op& op) {
  check_loop(op);
  Builder& builder = op.builder;
  const Arrays state = threaded_state(op);
  const Arrays initial = join(op.operands, state);
  const std::vector<size_t> changing = changing_tensors(op.syntax.regions[1], state.size());
  const auto carried = [&](const Arrays& all) {
    Arrays some;
    for (const size_t i : changing) some.push_back(all[i]);
    return some;
  };
  const Arrays models = carried(initial);
  const auto receive = [&](const Values& parts) {
    Arrays all = initial;
    const Arrays some = regroup(models, exprs_of(builder, parts));
    for (size_t i = 0; i < some.size(); ++i) all[changing[i]] = some[i];
    return restore_state(op, std::move(all), state.size());
  };
  graph::Block condition = builder.region(part_types(models), [&](const Values& parts) {
    return all_values(op.translator.inline_region(op.syntax.regions[0], receive(parts)));
  });
  graph::Block body = builder.region(part_types(models), [&](const Values& parts) {
    const Arrays next = op.translator.inline_region(op.syntax.regions[1], receive(parts));
    return all_values(
        conform_all(op, carried(join(next, threaded_state(op))), models, "a result of its body"));
  });
  return receive(builder.append(graph::While{}, all_values(models), part_types(models),
                                {std::move(condition), std::move(body)}));
}

Arrays take_branch(const Op& op, Expr index) {
  op.require(!op.syntax.regions.empty(), "has no branches");
  const Arrays state = threaded_state(op);
  std::vector<graph::Block> blocks;
  Arrays models;
  for (const mlir::Region& region : op.syntax.regions) {
    op.require(region.arguments.empty(), "has a branch that takes arguments");
    require_compatible(op, returned_types(region), types_of(op.syntax.results),
                       "the results of a branch");
    restore_state(op, state, state.size());
    blocks.push_back(op.builder.region({}, [&](const Values&) {
      Arrays results = op.translator.inline_region(region, {});
      results = join(std::move(results), threaded_state(op));
      if (blocks.empty()) models = results;
      // Branches of a valid program may differ in a `?`, which only running it rules out.
      if (op.translator.only_verifies()) return Values();
      return all_values(conform_all(op, std::move(results), models, "the result of a branch"));
    }));
  }
  const Values parts =
      op.builder.append(graph::Case{}, {index.value()}, part_types(models), std::move(blocks));
  return restore_state(op, regroup(models, exprs_of(op.builder, parts)), state.size());
}

Arrays case_op(Op& op) {
  op.require(op.operands.size() == 1 && op.scalar_operand(0).element == kI32,
             "takes {} as its index; expected tensor<i32>", *op.syntax.operands[0]->type);
  return take_branch(op, op.operands[0].expr());
}

Arrays if_op(Op& op) {
  op.require(op.operands.size() == 1 && op.scalar_operand(0).element == kBool,
             "takes {} as its condition; expected tensor<i1>", *op.syntax.operands[0]->type);
  return take_branch(op, (~op.operands[0].expr()).to(kI32));
}

Arrays tuple(Op& op) {
  op.require(op.result_type().kind == mlir::Type::Tuple, "gives {}; expected a tuple",
             op.result_type());
  require_compatible(op, types_of(op.syntax.operands), op.result_type().members, "its operands");
  return op.operands;
}

Arrays get_tuple_element(Op& op) {
  const mlir::Type& whole = *op.syntax.operands[0]->type;
  const int64_t index = op.attributes.integer("index");
  op.require(index >= 0 && index < std::ssize(whole.members), "takes element {} of {}", index,
             whole);
  require_compatible(op, {&op.result_type()}, {whole.members[index]}, "its result");
  size_t first = 0;
  for (int64_t i = 0; i < index; ++i) first += leaves(*whole.members[i]).size();
  return op.operands_from(first, leaves(op.result_type()).size());
}

// Nothing that a token orders is offered, so it holds nothing.
Arrays make_token(Op& op) {
  for (const mlir::Type* type : join(types_of(op.syntax.operands), {&op.result_type()})) {
    op.require(type->kind == mlir::Type::Token, "has a value of type {}; expected a token", *type);
  }
  return {};
}

constexpr OpDefinition kControlFlowOps[] = {
    {"func.call", call, kVariadic, kAnyType | kShards, kVariadic},
    {"stablehlo.composite", composite, kVariadic, kAnyType, kVariadic, kVariadic},
    {"stablehlo.while", while_loop, kVariadic, kAnyType | kShards, kVariadic, 2},
    {"stablehlo.case", case_op, 1, kAnyType, kVariadic, kVariadic},
    {"stablehlo.if", if_op, 1, kAnyType, kVariadic, 2},
    {"stablehlo.optimization_barrier", pass_along, kVariadic, kAnyType | kShards, kVariadic},
    {"stablehlo.tuple", tuple, kVariadic, kAnyType | kShards},
    {"stablehlo.get_tuple_element", get_tuple_element, 1, kAnyType | kShards},
    {"stablehlo.create_token", make_token, 0, kAnyType},
    {"stablehlo.after_all", make_token, kVariadic, kAnyType},
};

}  // namespace

OpFamily control_flow_ops() { return kControlFlowOps; }

}  // namespace tenon::stablehlo
