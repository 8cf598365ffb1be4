#include "optimize/weights/quantize.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "graph/indexing.h"
#include "graph/rewrite.h"
#include "optimize/weights/weight_reads.h"
#include "support/infinity.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// A smaller table is cheap as it is, and may well hold something more exact than embeddings.
constexpr double kSmallestQuantizedTable = 16384;

// The weights of ops that can only read floats where they lie.
std::set<WeightId> find_addressed(const Module& module) {
  std::set<WeightId> addressed;
  for (const Function& function : module.functions) {
    const ValueMap<const Op*> definitions = find_definitions(function.body);
    const BindingTimes bindings(function, definitions);
    for_each_op(function.body, [&](const Op& op) {
      if (!op.is<Attention, Call, CustomCall>()) return;
      for (const Value operand : op.operands) {
        if (const std::optional<WeightId> id = bindings[operand].weight) addressed.insert(*id);
      }
    });
  }
  return addressed;
}

bool has_infinity(const Tensor& tensor) {
  for (int64_t i = 0; tensor.element().is_float() && i < tensor.size(); ++i) {
    if (!(std::abs(tensor.at(i).to_double()) < least_infinity(tensor.element()))) return true;
  }
  return false;
}

// Such as a mask whose rows are looked up. An infinity would take its whole group with it.
bool may_have_infinity(const Module& module, const WeightInfo& weight, const HoldsInfinity& ask) {
  if (weight.data) return has_infinity(*weight.data);
  if (!weight.derivation) return ask && ask(weight.name);
  bool is_found = std::ranges::any_of(weight.derivation->sources, [&](WeightId id) {
    return may_have_infinity(module, module.weights[static_cast<size_t>(id)], ask);
  });
  for_each_op(weight.derivation->function.body, [&](const Op& op) {
    is_found |=
        op.is(ScalarOp::Log) || (op.is<Constant>() && has_infinity(*op.as<Constant>()->tensor));
  });
  return is_found;
}

void quantize_weights(Module& module, int bits, const HoldsInfinity& holds_infinity) {
  const std::set<WeightId> addressed = find_addressed(module);
  for (uint32_t number = 0; number < module.weights.size(); ++number) {
    const bool is_table = module.weights[number].is_table;
    Type& type = module.weights[number].type;
    const bool is_common_float =
        type.element == kF32 || type.element == kBF16 || type.element == kF16;
    if (!is_common_float || addressed.contains(WeightId{number})) continue;
    Layout layout = type.layout;
    if (layout.kind == Layout::RowMajor) {
      if (!is_table || estimate_count(type.shape) < kSmallestQuantizedTable ||
          estimate(type.shape[0]) < 4 * kPanelWidth)
        continue;
      layout = {Layout::RowPanels, 0, 1};
    }
    if (estimate(Type{type.element, type.shape, layout}.stored_shape()[2]) < kGroupSize) continue;
    if (is_table && may_have_infinity(module, module.weights[number], holds_infinity)) continue;
    layout.quantized_bits = is_table ? 8 : bits;
    type.layout = layout;
  }
}

// Whether the Dot's steps and lanes are the weight's own, so that its groups are the weight's too.
bool streams_through_groups(const WeightRead& read, const Type& weight) {
  if (!weight.is_quantized() || !read.is_direct) return false;
  const Index at = read.facts.simplify(weight.panel_index(read.index));
  const auto is_batch = [&](int a) { return a < weight.layout.batch_rank; };
  return std::ranges::all_of(read.moved, is_batch) && at[2] == kProductStep &&
         !at[0].depends_on(kProductStep) && !at[0].depends_on(kLane) &&
         !at[1].depends_on(kProductStep) && read.facts.simplify(mod(at[1], kPanelWidth)) == kLane;
}

// The left operand becomes [batch..., rows..., depth...], quantized along its depth.
Value with_quantized_left(Rewriter& r, const Op& op) {
  Dot axes = *op.as<Dot>();
  const Value left = op.operands[0];
  const Axes rows = other_axes(r.shape(left).size(), join(axes.lhs_batch, axes.lhs_contracting));
  const Axes order = join(join(axes.lhs_batch, rows), axes.lhs_contracting);
  const Value ordered = std::ranges::is_sorted(order) ? left : r.transpose(left, order);
  const Layout layout = {Layout::RowMajor, static_cast<int>(axes.lhs_batch.size()),
                         static_cast<int>(rows.size()), 8};
  const Value floats = r.convert(ordered, kF32);
  const Value quantized = r.append_one(Copy{}, {floats}, {kF32, r.shape(ordered), layout});
  for (Axes* group : {&axes.lhs_batch, &axes.lhs_contracting}) {
    for (int& a : *group) a = static_cast<int>(std::ranges::find(order, a) - order.begin());
  }
  return r.append_one(axes, {quantized, op.operands[1]}, r.type(op.results[0]));
}

void quantize_activations(Function& function, const Module& module, const Facts& facts) {
  const ValueMap<const Op*> definitions = find_definitions(function.body);
  std::unordered_set<Value> products;
  for_each_op(function.body, [&](const Op& op) {
    if (!op.is<Dot>() || accumulator_type(function.type(op.results[0]).element) != kF32) return;
    const std::vector<WeightRead> reads = find_weight_reads(function, op, definitions, facts);
    const WeightRead* read = reads.empty() ? nullptr : reads.data();
    if (read && streams_through_groups(*read, module.weights[static_cast<size_t>(read->id)].type)) {
      products.insert(op.results[0]);
    }
  });
  rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
    if (!op.is<Dot>() || !products.contains(op.results[0])) return std::nullopt;
    return Values{with_quantized_left(r, op)};
  });
}

}  // namespace

void quantize(Module& module, int bits, const HoldsInfinity& holds_infinity) {
  quantize_weights(module, bits, holds_infinity);
  const Facts facts = module.facts();
  for (Function& function : module.functions) {
    for_each_op(function.body, [&](const Op& op) {
      if (const auto* weight = op.as<Weight>()) {
        function.type(op.results[0]) = module.weights[static_cast<size_t>(weight->id)].type;
      }
    });
    quantize_activations(function, module, facts);
  }
}

}  // namespace tenon::optimize
