#include "optimize/memory/unroll_short_loops.h"

#include <algorithm>

#include "graph/clone.h"
#include "graph/indexing.h"
#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// A smaller state stays in the nearest cache, where a loop costs little and compiles faster.
constexpr double kFewestElementsToUnroll = 16384;
// What the steps may come to together, which bounds the time to compile them.
constexpr int64_t kMostUnrolledOps = 400;

const Op* maker_in(const Block& block, Value value) {
  const auto found = std::ranges::find_if(
      block.ops, [&](const Op& op) { return std::ranges::count(op.results, value) > 0; });
  return found == block.ops.end() ? nullptr : &*found;
}

// Of a scalar constant from this region, or from around the loop.
std::optional<int64_t> small_integer(const Rewriter& r, const Block& region, Value value) {
  const Op* op = maker_in(region, value);
  if (!op) op = r.definition(value);
  if (!op || !op->is<Constant>() || !r.element(value).is_integer()) return std::nullopt;
  const int64_t number = op->as<Constant>()->tensor->at(0).to_int();
  return number >= 0 && number <= kMostUnrolledOps ? std::optional(number) : std::nullopt;
}

// If the loop counts up in ones, from a constant to a constant.
std::optional<int64_t> trip_count(const Rewriter& r, const Op& loop) {
  const Block &condition = loop.regions[0], &body = loop.regions[1];
  const Op* test = maker_in(condition, condition.results[0]);
  if (!test || !test->is(ScalarOp::Less) || std::ranges::any_of(condition.ops, asserts))
    return std::nullopt;
  const size_t counter =
      std::ranges::find(condition.parameters, test->operands[0]) - condition.parameters.begin();
  if (counter == condition.parameters.size()) return std::nullopt;
  const Op* step = maker_in(body, body.results[counter]);
  if (!step || !step->is(ScalarOp::Add) || step->operands[0] != body.parameters[counter] ||
      small_integer(r, body, step->operands[1]) != 1) {
    return std::nullopt;
  }
  const std::optional<int64_t> begin = small_integer(r, body, loop.operands[counter]);
  const std::optional<int64_t> end = small_integer(r, condition, test->operands[1]);
  return begin && end ? std::optional(std::max<int64_t>(*end - *begin, 0)) : std::nullopt;
}

bool is_large_state(const Rewriter& r, Value tensor) {
  return estimate_count(r.shape(tensor)) >= kFewestElementsToUnroll;
}

// Steps that move elements, as a stencil does, would not fuse without being recomputed.
bool is_elementwise_step(const Rewriter& r, const Block& body) {
  return std::ranges::all_of(body.ops, [&](const Op& op) {
    return op.is<Elementwise, Constant, Weight, Iota>() ||
           (op.is<View>() && !is_large_state(r, op.operands[0]));
  });
}

Replacement unroll(Rewriter& r, const Op& op) {
  if (!op.is<While>()) return std::nullopt;
  const Block& body = op.regions[1];
  if (std::ranges::none_of(op.results, [&](Value x) { return is_large_state(r, x); }) ||
      std::ssize(body.ops) > kMostUnrolledOps || !is_elementwise_step(r, body)) {
    return std::nullopt;
  }
  const std::optional<int64_t> trips = trip_count(r, op);
  if (!trips || *trips * std::ssize(body.ops) > kMostUnrolledOps) return std::nullopt;
  Values state = op.operands;
  for (int64_t trip = 0; trip < *trips; ++trip) {
    Cloner cloner(r.function(), r.function());
    for (size_t i = 0; i < state.size(); ++i) cloner.map(body.parameters[i], state[i]);
    for (const Op& inner : body.ops) r.adopt(cloner.clone(inner));
    state = cloner.copies_of(body.results);
  }
  return state;
}

}  // namespace

void unroll_short_loops(Module& module) {
  const auto is_loop = [](const Op& op) { return op.is<While, Case>(); };
  for (Function& function : module.functions) {
    if (std::ranges::any_of(function.body.ops, is_loop)) rewrite(function, unroll);
  }
}

}  // namespace tenon::optimize
