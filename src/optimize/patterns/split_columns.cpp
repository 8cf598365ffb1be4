#include "optimize/patterns/split_columns.h"

#include <algorithm>
#include <set>

#include "graph/analysis.h"
#include "graph/indexing.h"
#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// As many as a Concatenate interleaves in registers.
constexpr size_t kMostStackedColumns = 4;
// The rows must fill vectors by themselves.
constexpr double kFewestStackedRows = 64;

bool is_stack(const Function& function, const Op& op) {
  if (!op.is<Concatenate>() || op.operands.size() > kMostStackedColumns) return false;
  const Shape& shape = function.type(op.results[0]).shape;
  const auto is_column = [&](Value piece) { return function.type(piece).shape.back() == 1; };
  return shape.size() > 1 && op.as<Concatenate>()->axis == std::ssize(shape) - 1 &&
         estimate(shape.end()[-2]) >= kFewestStackedRows &&
         std::ranges::all_of(op.operands, is_column);
}

bool takes_column(const Op& op) {
  const auto* view = op.as<View>();
  return view && !view->source.empty() && view->source.back().is_constant();
}

// The results of the elementwise ops to split.
std::set<Value> find_split_results(const Function& function) {
  std::vector<const Op*> ops;
  for_each_op(function.body, [&](const Op& op) { ops.push_back(&op); });

  // A tensor is never needed whole if these are all of its uses.
  ValueMap<int> uses_by_column;
  ValueMap<bool> leads_to_column;
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    const bool takes = takes_column(**op);
    if (!takes && !(*op)->is<Elementwise>()) continue;
    for (const Value operand : (*op)->operands) {
      ++uses_by_column[operand];
      if (takes || leads_to_column[(*op)->results[0]]) leads_to_column[operand] = true;
    }
  }

  const ValueMap<int> uses = count_uses(function.body);
  std::set<Value> split, dissolved;
  const auto is_dissolved = [&](Value x) { return dissolved.contains(x); };
  for (const Op* op : ops) {
    const bool splits = op->is<Elementwise>() && std::ranges::any_of(op->operands, is_dissolved);
    if (!splits && !(is_stack(function, *op) && leads_to_column[op->results[0]])) continue;
    const Value result = op->results[0];
    if (splits) split.insert(result);
    if (uses_by_column[result] == uses[result]) dissolved.insert(result);
  }
  return split;
}

Value stack_by_column(Rewriter& r, const Op& op) {
  const Type whole = r.type(op.results[0]);
  Shape shape = whole.shape;
  shape.back() = 1;
  Index start(shape.size());
  Values columns;
  for (int64_t column = 0; column < whole.shape.back().offset(); ++column) {
    start.back() = column;
    Values operands;
    for (const Value x : op.operands) operands.push_back(r.slice(x, start, shape));
    columns.push_back(r.append_one(op.kind, std::move(operands), {whole.element, shape}));
  }
  return r.concatenate(std::move(columns), whole.rank() - 1);
}

}  // namespace

void split_columns(Module& module) {
  for (Function& function : module.functions) {
    const std::set<Value> split = find_split_results(function);
    if (split.empty()) continue;
    rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
      if (!op.is<Elementwise>() || !split.contains(op.results[0])) return std::nullopt;
      return Values{stack_by_column(r, op)};
    });
  }
}

}  // namespace tenon::optimize
