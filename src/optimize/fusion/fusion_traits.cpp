#include "optimize/fusion/fusion_traits.h"

#include <algorithm>

#include "graph/windows.h"
#include "optimize/fusion/producers.h"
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
    made.is_made_by_tile = decoded[result];
    made.is_free |= made.is_made_by_tile && op.is<Elementwise>();
    made.is_free |= recomputes && op.is<Elementwise, View, Pad>();
    made.follows_anchor =
        is_anchor(op) ||
        (op.is<View, Elementwise>() && std::ranges::any_of(op.operands, [&](Value x) {
           return traits[x].follows_anchor && uses[x] == 1 && count(x) == count(result);
         }));
    made.follows_reduction =
        op.is<Reduce>() ||
        (op.is<View, Elementwise>() && std::ranges::any_of(op.operands, [&](Value x) {
           return traits[x].follows_reduction && count(x) == count(result);
         }));
    made.follows_windows =
        op.is<Reduce>()
            ? find_window_total(function, op, [&](Value x) { return definitions[x]; }).has_value()
            : op.is<Elementwise>() && std::ranges::any_of(op.operands, [&](Value x) {
                return traits[x].follows_windows;
              });
    for (const Op* border : borders_read_by(function, op, definitions))
      traits[border->results[0]].is_free = true;
    if (op.is<Scatter>()) {
      for (size_t i = 0; i < op.results.size(); ++i) traits[op.operands[i]].overwritten_at = here;
    }
  });
  mark_tile_producers(function, traits);
  return traits;
}

}  // namespace tenon::optimize
