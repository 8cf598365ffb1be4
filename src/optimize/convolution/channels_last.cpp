#include "optimize/convolution/channels_last.h"

#include <algorithm>

#include "graph/indexing.h"
#include "support/overloaded.h"

namespace tenon::optimize {
namespace {

using namespace graph;

Axes inverse(const Axes& order) {
  Axes back(order.size());
  for (int k = 0; k < order.size(); ++k) back[order[k]] = k;
  return back;
}

// Moves one axis to the end of the first `count`.
Axes moving_last(int moved, int count, int rank) {
  return join(join(other_axes(count, {moved}), {moved}), axis_range(count, rank));
}

// The same op on operands whose axes are in this order.
OpKind reordered(OpKind kind, const Axes& order) {
  const Axes place_of = inverse(order);
  std::visit(Overloaded{
                 [&](Pad& pad) { pad = {pick(pad.low, order), pick(pad.step, order)}; },
                 [&](Concatenate& joined) { joined.axis = place_of[joined.axis]; },
                 [&](Gather& gather) {
                   gather.source = apply_map(pick(gather.source, order),
                                             pick(identity_map(order.size()), place_of));
                   for (Start& start : gather.starts) start.axis = place_of[start.axis];
                 },
                 [](auto&) {},
             },
             kind);
  return kind;
}

}  // namespace

std::optional<int> ChannelsLast::channel_axis(const Rewriter& r, Value value) const {
  const Op* view = r.definition_as<View>(value);
  const Value base = view ? view->operands[0] : value;
  const Axes stored = long_axes(r.shape(base));
  if (!is_carried_[base] || stored.empty()) return std::nullopt;
  if (!view) return stored.back();
  std::optional<int> found;
  for (const int a : long_axes(r.shape(value))) {
    if (view->as<View>()->source[stored.back()].depends_on(axis(a))) found = a;
  }
  return found;
}

Replacement ChannelsLast::carry(Rewriter& r, Op& op) {
  if (!op.is<Elementwise, Pad, Concatenate, Gather, Reduce>() || op.results.size() != 1)
    return std::nullopt;
  const Type made = r.type(op.results[0]);
  const int rank = op.is<Reduce>() ? r.type(op.operands[0]).rank() : made.rank();
  // A total of windows keeps its leading axes. Any other total is small, or fuses with its users.
  if (op.is<Reduce>() && op.as<Reduce>()->axes != axis_range(made.rank(), rank))
    return std::nullopt;
  if (op.is<Gather>() && r.type(op.operands[0]).rank() != rank) return std::nullopt;

  std::optional<int> channel;
  for (const Value operand :
       std::span(op.operands).first(op.is<Gather>() ? 1 : op.operands.size())) {
    if (!channel) channel = channel_axis(r, operand);
  }
  if (!channel || *channel >= made.rank() || made.shape[*channel] == 1) return std::nullopt;
  if (*channel == long_axes(made.shape).back() || is_carried_[op.results[0]]) {
    start_at(op.results[0]);
    return std::nullopt;
  }

  const Axes order = moving_last(*channel, made.rank(), rank);
  const Axes result_order = moving_last(*channel, made.rank(), made.rank());
  for (Value& operand : op.operands) {
    if (r.type(operand).rank() > 0) operand = r.transpose(operand, order);
  }
  const Value result =
      r.append(reordered(op.kind, order), op.operands,
               {{made.element, pick(made.shape, result_order)}}, std::move(op.regions))[0];
  start_at(result);
  return Values{r.transpose(result, inverse(result_order))};
}

}  // namespace tenon::optimize
