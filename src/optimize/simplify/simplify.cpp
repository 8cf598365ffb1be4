#include "optimize/simplify/simplify.h"

#include <algorithm>

#include "graph/indexing.h"
#include "optimize/simplify/simplify_rules.h"
#include "reference/evaluator.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Folding makes data that the module must carry, and the reference evaluator is slow.
constexpr int64_t kMaxFoldedElements = 256;

bool is_empty(const Type& type) { return std::ranges::count(type.shape, Dim(0)) > 0; }

Replacement replace_empty_results(Rewriter& r, const Op& op) {
  const auto empty = [&](Value value) { return is_empty(r.function().type(value)); };
  if (!std::ranges::all_of(op.results, empty)) return std::nullopt;
  if (op.is<View>() && r.splat_constant(op.operands[0])) return std::nullopt;
  Values results;
  for (const Value result : op.results) {
    results.push_back(r.splat({r.element(result)}, r.shape(result)));
  }
  return results;
}

// What a View of a constant reads, if it reads one element everywhere.
std::optional<Scalar> only_element(Rewriter& r, const Op& op, const Tensor& constant) {
  const auto* view = op.as<View>();
  if (!view || view->source.empty()) return std::nullopt;
  const std::optional<int64_t> at = linearize(view->source, r.shape(op.operands[0])).constant();
  if (!at || *at < 0 || *at >= constant.size()) return std::nullopt;
  return constant.at(*at);
}

Replacement fold(Rewriter& r, const Op& op) {
  if (!op.is<Elementwise, View, Concatenate>()) return std::nullopt;
  std::vector<const Tensor*> operands;
  for (const Value operand : op.operands) {
    const Op* constant = r.definition_as<Constant>(operand);
    if (!constant) return std::nullopt;
    operands.push_back(constant->as<Constant>()->tensor.get());
  }
  const Shape shape = r.shape(op.results[0]);
  if (const std::optional<Scalar> element = only_element(r, op, *operands[0]))
    return Values{r.splat(*element, shape)};
  if (!static_shape(shape) || estimate_count(shape) > kMaxFoldedElements) return std::nullopt;
  if (const auto* view = op.as<View>()) {
    // Broadcasts stay symbolic, and a map that mentions sizes has no value yet.
    const auto has_size = [](const Dim& dim) {
      return !dim.is_constant() && dim.symbols()[0].kind == Symbol::Size;
    };
    if (view->source.empty() || std::ranges::any_of(view->source, has_size) ||
        element_count(shape).offset() > operands[0]->size()) {
      return std::nullopt;
    }
  }
  return Values{r.constant(std::move(reference::evaluate(r.function(), op, operands)[0]))};
}

Replacement simplify_structure(Rewriter& r, Op& op, Facts& facts) {
  if (auto values = replace_empty_results(r, op)) return values;
  if (auto values = simplify_movement(r, op, facts)) return values;
  return simplify_control(r, op);
}

}  // namespace

Replacement simplify_op(Rewriter& r, Op& op, Facts& facts) {
  if (auto values = simplify_structure(r, op, facts)) return values;
  if (auto values = fold(r, op)) return values;
  return simplify_arithmetic(r, op, facts);
}

bool never_wraps(const Type& type, const Iota& iota, Facts& facts) {
  const Facts::Scope scope(facts);
  facts.assume_axes_within(type.shape);
  const Interval range = facts.interval(iota.value);
  const int64_t highest =
      type.element == kU64 ? Interval::kNoHigh : Scalar::highest(type.element).to_int();
  return range.low >= Scalar::lowest(type.element).to_int() && range.high <= highest;
}

void simplify(Module& module, bool fold_constants) {
  Facts facts = module.facts();
  const Rule rule = [&](Rewriter& r, Op& op) {
    return fold_constants ? simplify_op(r, op, facts) : simplify_structure(r, op, facts);
  };
  for (Function& function : module.functions) rewrite(function, rule);
}

}  // namespace tenon::optimize
