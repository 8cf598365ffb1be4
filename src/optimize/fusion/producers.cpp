#include "optimize/fusion/producers.h"

#include <algorithm>
#include <set>

#include "graph/indexing.h"
#include "plan/producers.h"
#include "support/remarks.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// A mask of more ops than this would make attention's kernel slow to compile.
constexpr size_t kMostMaskOps = 96;

int cost_of(const Op& op) {
  if (const auto* elementwise = op.as<Elementwise>())
    return std::max(1, info(elementwise->op).cost);
  return op.is<Pad, Concatenate>() ? 1 : 0;
}

class ProducerFinder {
 public:
  ProducerFinder(const Function& function, ValueMap<FusionTraits>& traits)
      : function_(function),
        traits_(traits),
        definitions_(find_definitions(function.body)),
        uses_(count_uses(function.body)) {}

  void visit(const Op& op) {
    if (op.is<Dot>()) {
      const DotGeometry dot(function_, op);
      const auto [left, right] =
          function_.type(op.results[0]).element.is_integer()
              ? plan::budgets_of_integer_product(element_count(dot.columns))
              : plan::budgets_of_product(element_count(dot.rows), element_count(dot.columns));
      const Dot& axes = *op.as<Dot>();
      feed(op.operands[0], left, axes.lhs_contracting);
      feed(op.operands[1], right, {rank(op.operands[1]) - 1});
    } else if (op.is<Attention>()) {
      const auto [queries, keys] = plan::budgets_of_attention(shape(op.operands[0]).end()[-2]);
      for (size_t i = 0; i < op.operands.size(); ++i)
        feed(op.operands[i], i == 0 ? queries : keys, {rank(op.operands[i]) - 1});
      recompute_masks(op);
    }
  }

 private:
  struct Chain {
    std::set<Value> values;
    int cost = 0;
  };

  const Shape& shape(Value value) const { return function_.type(value).shape; }
  int rank(Value value) const { return function_.type(value).rank(); }
  double count(Value value) const { return estimate_count(shape(value)); }

  void mark(const Chain& chain) {
    for (const Value value : chain.values) traits_[value].is_free = true;
  }

  // Whether the tensor is a Gather whose starts are the same all along these axes.
  bool keeps_rows_whole(Value value, const Axes& along) const {
    const Op* op = definitions_[value];
    IndexMap index = own_index(shape(value));
    if (op && op->is<View>()) {
      index = op->as<View>()->source;
      op = definitions_[op->operands[0]];
    }
    if (!op || !op->is<Gather>()) return false;
    return std::ranges::all_of(std::span(op->operands).subspan(1), [&](Value starts) {
      const Op* view = definitions_[starts];
      return rank(starts) == 0 ||
             (view && view->is<View>() &&
              !depends_on_any(apply_map(view->as<View>()->source, index), along));
    });
  }

  void feed(Value operand, int budget, const Axes& dense) {
    rounds_ = function_.type(operand).element.is_integer();
    Chain chain;
    if (traits_[operand].is_made_by_tile || !follow(operand, chain)) return;
    const auto computes = [&](Value value) { return !traits_[value].is_free; };
    const bool is_lookup = chain.cost == 0 && keeps_rows_whole(operand, dense);
    if (std::ranges::none_of(chain.values, computes) ||
        (!is_lookup && (budget == 0 || chain.cost > budget)))
      return;
    mark(chain);
    traits_[operand].is_made_by_tile = true;
  }

  // Adds what only `value` needs. Fails if a kernel has to run for it anyway, and can finish it.
  bool follow(Value value, Chain& chain) {
    const Op* op = definitions_[value];
    if (!op || traits_[value].generator_cost || uses_[value] > 1) return true;
    if (op->is<View>() && count(value) > count(op->operands[0]))
      return (rounds_ && rank(op->operands[0]) == 0) || !traits_[op->operands[0]].follows_reduction;
    if (traits_[value].follows_anchor || op->is<Weight>()) return true;
    if (!op->is<View, Elementwise, Gather, Pad>() && !is_guarded_element(function_, *op))
      return !traits_[value].follows_reduction;
    chain.values.insert(value);
    chain.cost += cost_of(*op);
    if (op->is<Gather>() || chain.values.size() > kMostMaskOps) return op->is<Gather>();
    return std::ranges::all_of(op->operands, [&](Value x) { return follow(x, chain); });
  }

  void recompute_masks(const Op& attention) {
    const Block& logits = attention.regions[0];
    const Shape& scores = shape(logits.parameters[0]);
    query_axis_ = static_cast<int>(scores.size()) - 2;
    followed_.clear();
    Chain chain;
    std::set<Value> inside;
    for (const Op& op : logits.ops) inside.insert(op.results[0]);
    follow_mask(logits.results[0], own_index(scores), inside, chain);
    const auto is_kept = [&](Value value) { return plan::stores_mask(shape(value), chain.cost); };
    if (!std::ranges::all_of(chain.values, is_kept)) mark(chain);
  }

  // Adds each tensor that has an element for every query and key, back to those that do not.
  void follow_mask(Value value, const Index& index, const std::set<Value>& inside, Chain& chain) {
    const Op* op = definitions_[value];
    if (!op || op->is<Weight>() || !depends_on_any(index, {query_axis_}) ||
        !depends_on_any(index, {query_axis_ + 1}) || !followed_.insert(value).second)
      return;
    if (!op->is<Iota, View, Elementwise, Gather, Pad, Concatenate>() ||
        chain.values.size() == kMostMaskOps || complexity(index) > kMaxIndexComplexity) {
      return remark(op->location,
                    fmt::format("this {} of queries by keys is stored for attention", op->name()),
                    "make masks and biases by elementwise arithmetic on positions and vectors");
    }
    if (!inside.contains(value)) {
      chain.values.insert(value);
      chain.cost += cost_of(*op);
    }
    for (size_t i = op->is<Gather>() ? 1 : 0; i < op->operands.size(); ++i) {
      const Value operand = op->operands[i];
      follow_mask(operand, operand_index(function_, *op, i, index).value_or(index), inside, chain);
    }
  }

  const Function& function_;
  ValueMap<FusionTraits>& traits_;
  const ValueMap<const Op*> definitions_;
  const ValueMap<int> uses_;
  bool rounds_ = false;  // the operand is bytes, whose scale may come from the range of a tensor
  int query_axis_ = 0;
  std::set<Value> followed_;
};

}  // namespace

void mark_tile_producers(const Function& function, ValueMap<FusionTraits>& traits) {
  ProducerFinder finder(function, traits);
  for_each_op(function.body, [&](const Op& op) { finder.visit(op); });
}

bool is_guarded_element(const Function& function, const Op& op) {
  if (!op.is<Concatenate>()) return false;
  std::vector<Shape> pieces;
  for (const Value piece : op.operands) pieces.push_back(function.type(piece).shape);
  return plan::reads_through_pieces(pieces, op.as<Concatenate>()->axis);
}

}  // namespace tenon::optimize
