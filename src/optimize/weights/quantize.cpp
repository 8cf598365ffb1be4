#include "optimize/weights/quantize.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/binding_times.h"
#include "graph/indexing.h"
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

}  // namespace

void quantize(Module& module, int bits, const HoldsInfinity& holds_infinity) {
  quantize_weights(module, bits, holds_infinity);
  for (Function& function : module.functions) {
    for_each_op(function.body, [&](const Op& op) {
      if (const auto* weight = op.as<Weight>()) {
        function.type(op.results[0]) = module.weights[static_cast<size_t>(weight->id)].type;
      }
    });
  }
}

}  // namespace tenon::optimize
