#include "optimize/quantized/join_ranges.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/indexing.h"
#include "optimize/quantized/bytes.h"

namespace tenon::optimize {
namespace {

using namespace graph;
using enum ScalarOp;

// A shorter row would spend its time on combining the lanes of its two totals.
constexpr int64_t kShortestRangedRow = 128;

// In tensors: a dequantizing, a bias and a GELU.
constexpr size_t kLongestEpilogue = 64;

// Minimum or Maximum, if the op takes that of a whole tensor of f32.
std::optional<ScalarOp> end_of_range(const Function& function, const Op& op) {
  if (!op.is<Reduce>() || function.type(op.results[0]) != Type{kF32}) return std::nullopt;
  const std::optional<ScalarOp> combiner = sole_operation(op.regions[0]);
  return combiner == Minimum || combiner == Maximum ? combiner : std::nullopt;
}

Values reduce_range(Builder& b, const Values& tensors, Axes axes) {
  Block combiner = b.region(std::vector(4, Type{kF32}), [&](const Values& x) {
    return Values{b.compute(Minimum, {x[0], x[2]}), b.compute(Maximum, {x[1], x[3]})};
  });
  return b.reduce(tensors, {b.splat(Scalar::highest(kF32)), b.splat(Scalar::lowest(kF32))},
                  std::move(axes), std::move(combiner));
}

// The order of the elements does not matter, so they are taken in that of memory.
Value untransposed(const Rewriter& r, Value x) {
  const Op* view = r.definition_as<View>(x);
  const bool transposes =
      view && r.type(x).rank() == r.type(view->operands[0]).rank() &&
      element_count(r.shape(x)) == element_count(r.shape(view->operands[0])) &&
      std::ranges::is_permutation(view->as<View>()->source, identity_map(r.shape(x).size()));
  return transposes ? view->operands[0] : x;
}

// Whether the tensor is elementwise work on a product, whose kernel will then find its range. What
// is broadcast along the rows comes from a norm, which has a kernel of its own.
bool follows_product(Rewriter& r, Value x) {
  const int across = r.type(x).rank() - 1;
  bool is_found = false;
  std::set<Value> seen = {x};
  for (Values pending = {x}; !pending.empty() && seen.size() < kLongestEpilogue;) {
    const Op* op = r.definition(pending.back());
    pending.pop_back();
    if (!op) continue;
    if (const auto* view = op->as<View>(); view && !depends_on_any(view->source, {across}) &&
                                           depends_on_any(view->source, axis_range(0, across)) &&
                                           r.element(op->results[0]) == kF32)
      return false;
    is_found |= op->is<Dot>() && finds_range(r.function(), *op);
    for (const Value operand : op->operands) {
      if (op->is<Elementwise>() && seen.insert(operand).second) pending.push_back(operand);
    }
  }
  return is_found;
}

Values find_range(Rewriter& r, Value x) {
  const Shape shape = r.shape(x);
  int rank = static_cast<int>(shape.size());
  Values ends = {x, x};
  if (rank > 1 && shape.back().constant().value_or(0) >= kShortestRangedRow &&
      !follows_product(r, x))
    ends = reduce_range(r, ends, {--rank});
  return reduce_range(r, ends, axis_range(0, rank));
}

void join_ranges_in(Function& function) {
  std::map<Value, std::set<ScalarOp>> wanted;
  for (const Op& op : function.body.ops) {
    if (const std::optional<ScalarOp> end = end_of_range(function, op))
      wanted[op.operands[0]].insert(*end);
  }
  if (wanted.empty()) return;
  std::map<Value, Values> ranges;
  rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
    const std::optional<ScalarOp> end = end_of_range(function, op);
    if (!end || wanted[op.operands[0]].size() < 2) return std::nullopt;
    Values& range = ranges[op.operands[0]];
    if (range.empty()) range = find_range(r, untransposed(r, op.operands[0]));
    return Values{r.compute(*end, {range[end == Minimum ? 0 : 1], op.operands[1]})};
  });
}

}  // namespace

void join_ranges(Module& module) {
  for (Function& function : module.functions) {
    if (is_quantized(function)) join_ranges_in(function);
  }
}

}  // namespace tenon::optimize
