#include "graph/binding_times.h"

#include <algorithm>

#include "graph/indexing.h"
#include "graph/lookups.h"
#include "graph/sizes.h"

namespace tenon::graph {
namespace {

// Counted as a tree, which is what a block of the result costs the packer at worst.
constexpr int kMostFixedOps = 1024;
// Enough to unpack, shift and scale a weight.
constexpr int kMostDecodingSteps = 6;

// The sums of fewer bytes would be larger than the bytes.
constexpr double kShortestFixedSum = 4;

// Such are the sums of a quantized weight's columns, which its product's bias is made from.
bool is_integer_sum(const Function& function, const Op& op) {
  return op.is<Reduce>() && function.type(op.results[0]).element.is_integer() &&
         sole_operation(op.regions[0]) == ScalarOp::Add &&
         estimate_count(reduced_shape(function, op)) >= kShortestFixedSum;
}

// The operands that the op's elements come from, if it is looked through.
std::optional<std::span<const Value>> sources_of(const Function& function, const Op& op) {
  if (is_byte_lookup(function, op) || is_integer_sum(function, op)) return op.operands;
  if (op.is<Gather>()) return std::span(op.operands).first(1);
  if (op.is<Weight, Constant, Iota, Elementwise, View, Pad, Concatenate, Copy>())
    return op.operands;
  return std::nullopt;
}

}  // namespace

bool Binding::is_fixed() const { return time != BindingTime::Call && ops <= kMostFixedOps; }

bool Binding::is_read_from_weights() const {
  return source_time != BindingTime::Call && !is_formula && steps <= kMostDecodingSteps;
}

Binding BindingTimes::operator[](Value value) const {
  // Without recursion, since a chain of ops may be of any length.
  for (Values pending = {value}; !pending.empty();) {
    const Value next = pending.back();
    const Op* op = known_[next] ? nullptr : definition_(next);
    const auto sources = op ? sources_of(function_, *op) : std::nullopt;
    const size_t before = pending.size();
    for (const Value source : sources.value_or(std::span<const Value>())) {
      if (!known_[source] && definition_(source)) pending.push_back(source);
    }
    if (pending.size() > before) continue;
    if (op) known_[next] = sources ? of_result(*op) : Binding{};
    pending.pop_back();
  }
  return known_[value].value_or(Binding{});
}

Binding BindingTimes::of_result(const Op& op) const {
  const BindingTime own = op.is<Weight>() ? BindingTime::Packing : BindingTime::Compiling;
  const bool is_tensor = op.is<Weight, Constant>() && function_.type(op.results[0]).rank() > 0;
  Binding made = {.time = own, .source_time = own, .is_formula = !is_tensor, .ops = 1};
  if (const auto* weight = op.as<Weight>()) made.weight = weight->id;
  const bool moves = op.is<View, Gather>() || op.is(ScalarOp::Convert);
  const int step = op.is<Elementwise>() && !moves ? 1 : 0;
  const std::span<const Value> sources = sources_of(function_, op).value();
  for (const Value source : sources) {
    const Binding part = known_[source].value_or(Binding{});
    if (part.source_time == BindingTime::Call) return {};
    made.time = std::max(made.time, part.time);
    made.source_time = std::max(made.source_time, part.source_time);
    made.is_formula &= part.is_formula;
    made.steps = std::max(made.steps, part.steps + step);
    made.ops = std::min(made.ops + part.ops, kMostFixedOps + 1);
    if (moves) made.weight = part.weight;
  }
  if (op.is<Reduce>()) made.steps = kMostDecodingSteps + 1;
  // The packer follows no indices that are data. A Copy is work for each call until a pass has made
  // it a weight or a constant.
  if (made.time != BindingTime::Call && (op.is<Gather, Copy>() || !sizes_in(function_, op).empty()))
    made.time = BindingTime::Call;
  return made;
}

}  // namespace tenon::graph
