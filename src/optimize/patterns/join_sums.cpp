#include "optimize/patterns/join_sums.h"

#include <algorithm>
#include <set>

#include "graph/indexing.h"
#include "graph/rewrite.h"
#include "optimize/convolution/patches.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// A smaller matrix is still in cache for its second pass.
constexpr double kFewestRowsToJoin = 512, kFewestElementsToJoin = 1 << 16;
// How many ops apart two totals may stand and still be joined, and how many can be.
constexpr std::ptrdiff_t kFarthestSibling = 48;
constexpr size_t kMostSiblings = 3;
constexpr int kDeepestSource = 6;

// Whether it adds up the rows of a tall matrix, as that lies in memory.
bool is_long_column_sum(const Rewriter& r, const Op& op) {
  if (!op.is<Reduce>() || sole_operation(op.regions[0]) != ScalarOp::Add) return false;
  const Type type = r.type(op.operands[0]);
  const double rows = estimate_count(pick(type.shape, op.as<Reduce>()->axes));
  const double columns = estimate_count(r.shape(op.results[0]));
  if (type.element != accumulator_type(type.element) || columns == 1 ||
      rows < std::max(kFewestRowsToJoin, columns / 2) || rows * columns < kFewestElementsToJoin) {
    return false;
  }
  const std::vector<double> strides = strides_of(r, op.operands[0]);
  return std::ranges::all_of(other_axes(type.rank(), op.as<Reduce>()->axes), [&](int a) {
    return type.shape[a] == 1 || (strides[a] >= 1 && strides[a] < columns);
  });
}

// Has sums that read the same tensor take one pass over it.
class SiblingSums {
 public:
  SiblingSums(Function& function, const std::set<Value>& sums)
      : function_(function), ops_(function.body.ops) {
    const ValueMap<const Op*> definitions = find_definitions(function.body);
    for (const Value sum : sums) {
      if (definitions[sum])
        collect(definitions, definitions[sum]->operands[0], sum, kDeepestSource);
    }
  }

  void join_all() {
    for (auto first = ops_.begin(); first != ops_.end(); ++first) {
      if (first->results.empty() || sources_[first->results[0]].empty()) continue;
      // What needs the first has to move past the second.
      std::set<Value> waiting(first->results.begin(), first->results.end());
      const auto waits = [&](const Op& op) {
        return !op.results.empty() && waiting.contains(op.results[0]);
      };
      const auto end = first + std::min(kFarthestSibling, ops_.end() - first);
      for (auto op = first + 1; op != end; ++op) {
        for_each_use(*op, [&](Value x) {
          if (waiting.contains(x)) waiting.insert(op->results.begin(), op->results.end());
        });
        if (waits(*op) || !are_siblings(*first, *op)) continue;
        *first = joined(*first, *op);
        const auto position = first - ops_.begin();
        std::stable_partition(first, op, std::not_fn(waits));
        ops_.erase(op);
        first = ops_.begin() + position;
        break;
      }
    }
  }

 private:
  void collect(const ValueMap<const Op*>& definitions, Value x, Value sum, int depth) {
    const Op* op = definitions[x];
    if (!op || !op->is<View>()) {
      if (count(x) <= count(sum)) return;
      sources_[sum].insert(x);
    }
    if (depth == 0 || !op || !op->is<View, Elementwise>()) return;
    for (const Value operand : op->operands) collect(definitions, operand, sum, depth - 1);
  }

  double count(Value x) const { return estimate_count(function_.type(x).shape); }

  bool are_siblings(const Op& a, const Op& b) const {
    const auto is_shared = [&](Value x) { return sources_[a.results[0]].contains(x); };
    return b.results.size() == 1 && a.kind == b.kind && a.results.size() < kMostSiblings &&
           std::ranges::any_of(sources_[b.results[0]], is_shared) &&
           function_.type(a.operands[0]).shape == function_.type(b.operands[0]).shape;
  }

  Op joined(const Op& a, const Op& b) const {
    Op both = {a.kind, a.operands, join(a.results, b.results), {}, a.location};
    both.operands.insert(both.operands.begin() + std::ssize(a.results), b.operands[0]);
    both.operands.push_back(b.operands[1]);
    std::vector<Type> scalars;
    for (const Value result : both.results) scalars.push_back({function_.type(result).element});
    Builder builder(function_, function_.body);
    builder.location = a.location;
    both.regions.push_back(builder.region(join(scalars, scalars), [&](const Values& all) {
      Values sums;
      for (size_t i = 0; i < scalars.size(); ++i)
        sums.push_back(builder.compute(ScalarOp::Add, {all[i], all[i + scalars.size()]}));
      return sums;
    }));
    return both;
  }

  Function& function_;
  std::vector<Op>& ops_;
  ValueMap<std::set<Value>> sources_;  // the large tensors that a sum is a few ops of
};

}  // namespace

void join_sums(Module& module) {
  for (Function& function : module.functions) {
    std::set<Value> sums;
    rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
      if (is_long_column_sum(r, op)) sums.insert(op.results[0]);
      return std::nullopt;
    });
    SiblingSums(function, sums).join_all();
  }
}

}  // namespace tenon::optimize
