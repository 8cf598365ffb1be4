#include "optimize/fusion/fusion_traits.h"

#include <algorithm>

#include "graph/binding_times.h"
#include "graph/indexing.h"
#include "graph/lookups.h"
#include "graph/windows.h"
#include "optimize/fusion/producers.h"
#include "optimize/quantized/bytes.h"
#include "optimize/weights/weight_reads.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Enough for a sliding-window mask, or for wrapping a negative index.
constexpr int kMaxRepeatedCost = 32;

std::optional<int> generator_cost(const Op& op, const ValueMap<FusionTraits>& traits) {
  if (op.is<Constant, Iota>()) return 0;
  if (!op.is<View, Elementwise, Gather>()) return std::nullopt;
  int cost = op.is<Elementwise>() ? std::max(1, info(op.as<Elementwise>()->op).cost) : 1;
  for (const Value operand : op.operands) {
    if (!traits[operand].generator_cost) return std::nullopt;
    cost += *traits[operand].generator_cost;
  }
  return cost <= kMaxRepeatedCost ? std::optional(cost) : std::nullopt;
}

// As the differences of all pairs of points: one instruction on operands that stay in cache.
bool is_cheap_outer_op(const Function& function, const Op& op,
                       const ValueMap<const Op*>& definitions) {
  constexpr double kLeastRepeats = 64;
  const auto* elementwise = op.as<Elementwise>();
  if (!elementwise || info(elementwise->op).cost > 1) return false;
  const double size = estimate_count(function.type(op.results[0]).shape);
  return std::ranges::all_of(op.operands, [&](Value x) {
    const Op* view = definitions[x];
    return view && view->is<View>() &&
           kLeastRepeats * estimate_count(function.type(view->operands[0]).shape) <= size;
  });
}

// A conversion, a zero point and a scale.
constexpr int kMostWideningOps = 3;

// Bytes are what is stored, and each reader dequantizes them. One that broadcasts them would do so
// many times over.
void mark_widened_bytes(const Function& function, ValueMap<FusionTraits>& traits) {
  ValueMap<int> steps;  // from the bytes
  for_each_op(function.body, [&](const Op& op) {
    if (is_broadcast(function, op) && steps[op.operands[0]] > 0)
      traits[op.operands[0]].is_free = false;
    if (!op.is<Elementwise>() || traits[op.results[0]].is_free ||
        function.type(op.results[0]).element.bits != 32)
      return;
    const int before = steps[op.operands[0]];
    const bool widens = op.is(ScalarOp::Convert)
                            ? before > 0 || is_byte(function.type(op.operands[0]).element)
                            : before > 0 &&
                                  (op.is(ScalarOp::Subtract) || op.is(ScalarOp::Multiply)) &&
                                  traits[op.operands[1]].generator_cost;
    const int count = op.is(ScalarOp::Convert) ? std::max(before, 1) : before + 1;
    if (!widens || count > kMostWideningOps) return;
    steps[op.results[0]] = count;
    traits[op.results[0]].is_free = true;
  });
}

// The Pads that an op's generator reads through for less than storing them would cost.
std::vector<const Op*> borders_read_by(const Function& function, const Op& op,
                                       const ValueMap<const Op*>& definitions) {
  std::vector<const Op*> read;
  if (op.is<Winograd, WinogradGradient>()) read.push_back(definitions[op.operands[0]]);
  if (op.is<WinogradGradient>()) read.push_back(definitions[op.operands[1]]);
  if (op.is<Reduce>()) {
    const auto total = find_window_total(function, op, [&](Value x) { return definitions[x]; });
    if (total) read.push_back(total->pad);
  }
  std::erase_if(read, [](const Op* each) { return !each || !each->is<Pad>(); });
  return read;
}

}  // namespace

ValueMap<FusionTraits> find_fusion_traits(const Function& function, bool recomputes) {
  ValueMap<FusionTraits> traits;
  const auto count = [&](Value value) { return element_count(function.type(value).shape); };
  // A scalar in memory is as good a start for a generator as a constant.
  for (size_t number = 0; number < function.types.size(); ++number) {
    const auto value = static_cast<Value>(number);
    if (count(value) == 1) traits[value].generator_cost = 0;
  }

  const ValueMap<bool> decoded = find_decoded_weights(function);
  const ValueMap<int> uses = count_uses(function.body);
  const ValueMap<const Op*> definitions = find_definitions(function.body);
  const BindingTimes bindings(function, definitions);
  ValueMap<int> chain_costs;  // of Views that could not be composed, and dynamic slices of them
  int position = 0;
  for_each_op(function.body, [&](const Op& op) {
    const int here = position++;
    if (op.results.empty()) return;
    const Value result = op.results[0];
    FusionTraits& made = traits[result];
    if (const std::optional<int> cost = generator_cost(op, traits)) {
      made = {.is_free = true, .generator_cost = cost};
    } else if (op.is<View>() || is_uniform_gather(function, op)) {
      const auto* view = op.as<View>();
      const bool divides = view && !std::ranges::all_of(view->source, &Dim::is_polynomial);
      const int cost = chain_costs[op.operands[0]] + (divides ? kMaxRepeatedCost / 2 + 1 : 1);
      made.is_free = cost <= kMaxRepeatedCost;
      if (made.is_free) chain_costs[result] = cost;
    }
    made.is_free |= uses[result] > 1 && is_cheap_outer_op(function, op, definitions);
    made.is_made_by_tile = decoded[result];
    made.is_free |= made.is_made_by_tile && op.is<Elementwise>();
    made.is_free |= recomputes && op.is<Elementwise, View, Pad>();
    const bool computes = op.is<Elementwise>() || is_byte_lookup(function, op);
    made.follows_anchor =
        is_anchor(op) ||
        ((computes || op.is<View>()) && std::ranges::any_of(op.operands, [&](Value x) {
           return traits[x].follows_anchor && uses[x] == 1 && count(x) == count(result);
         }));
    made.follows_reduction =
        op.is<Reduce>() ||
        ((computes || op.is<View>()) && std::ranges::any_of(op.operands, [&](Value x) {
           return traits[x].follows_reduction && count(x) == count(result);
         }));
    made.follows_windows =
        op.is<Reduce>()
            ? find_window_total(function, op, [&](Value x) { return definitions[x]; }).has_value()
            : computes && std::ranges::any_of(op.operands,
                                              [&](Value x) { return traits[x].follows_windows; });
    made.is_activation =
        made.follows_anchor ||
        (computes && !made.generator_cost && std::ranges::all_of(op.operands, [&](Value x) {
           return traits[x].is_activation ||
                  (traits[x].generator_cost && bindings[x].source_time != BindingTime::Call);
         }));
    for (const Op* border : borders_read_by(function, op, definitions))
      traits[border->results[0]].is_free = true;
    if (op.is<Scatter>()) {
      for (size_t i = 0; i < op.results.size(); ++i) traits[op.operands[i]].overwritten_at = here;
    }
  });
  mark_tile_producers(function, traits);
  mark_widened_bytes(function, traits);
  return traits;
}

}  // namespace tenon::optimize
