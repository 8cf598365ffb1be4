#include "optimize/convolution/channels_last.h"

#include <algorithm>

#include "graph/indexing.h"
#include "graph/windows.h"
#include "optimize/convolution/channel_groups.h"
#include "optimize/convolution/patches.h"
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
  const auto reorder = [&](IndexMap& map, std::vector<Start>& starts) {
    map = apply_map(pick(map, order), pick(identity_map(order.size()), place_of));
    for (Start& start : starts) start.axis = place_of[start.axis];
  };
  std::visit(Overloaded{
                 [&](Pad& pad) { pad = {pick(pad.low, order), pick(pad.step, order)}; },
                 [&](Concatenate& joined) { joined.axis = place_of[joined.axis]; },
                 [&](Gather& gather) { reorder(gather.source, gather.starts); },
                 [&](Scatter& scatter) { reorder(scatter.target, scatter.starts); },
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
  if (stored.empty() || (!view && !is_carried_[base])) return std::nullopt;
  if (!view) return stored.back();
  const IndexMap& source = view->as<View>()->source;
  const Axes axes = long_axes(r.shape(value));
  std::optional<int> found;
  // After a pixel shuffle the pixels move along the channels too, but not evenly.
  const Dim& channel = source[stored.back()];
  for (const int a : axes) {
    if (channel.depends_on(axis(a)) &&
        (!found || channel.stride(axis(a)) || !channel.stride(axis(*found))))
      found = a;
  }
  if (!found || found == axes.back()) return is_carried_[base] ? found : std::nullopt;
  // A number for each row, such as a norm's, is spread over the later axes and not put before them.
  if (!depends_on_any(source, axis_range(*found + 1, axes.back() + 1))) return std::nullopt;
  // An image that other ops made, or that the caller gave, may lie so too.
  const bool is_image = found == 1 && stored.size() >= std::min<size_t>(3, axes.size());
  return is_carried_[base] || is_image ? found : std::nullopt;
}

std::optional<Value> ChannelsLast::ungroup(Rewriter& r, const Op& op) {
  for (const Value operand : op.operands) {
    const Op* view = r.definition_as<View>(operand);
    if (!view || !is_carried_[view->operands[0]]) continue;
    if (const std::optional<GroupedImage> grouped = GroupedImage::find(r, operand, facts_))
      return (op.is<Reduce>() ? reduce_ungrouped : compute_ungrouped)(r, op, *grouped, facts_);
  }
  return std::nullopt;
}

// A mirrored border, say, is made once, and not by each window that reaches it.
std::optional<Value> ChannelsLast::store_under_windows(Rewriter& r, const Op& windows) {
  const Value image = windows.operands[0];
  const Op* view = r.definition_as<View>(image);
  if (!view || !slides_unevenly(r.function(), windows, *view)) return std::nullopt;
  const int rank = r.type(image).rank();
  const std::optional<int> channel = dense_axis(r, image);
  const Axes order = moving_last(channel.value_or(rank - 1), rank, rank);
  const Value stored = stored_as(r, image, order);
  if (channel) start_at(stored);
  return r.view(stored, r.shape(windows.results[0]), pick(windows.as<View>()->source, order));
}

Replacement ChannelsLast::carry(Rewriter& r, Op& op) {
  const bool computes = op.is<Elementwise, Reduce>() && op.results.size() == 1;
  if (const std::optional<Value> made = op.is<View>() ? store_under_windows(r, op)
                                        : computes    ? ungroup(r, op)
                                                      : std::nullopt)
    return Values{*made};
  if (!op.is<Elementwise, Pad, Concatenate, Gather, Scatter, Reduce>() || op.results.size() != 1)
    return std::nullopt;
  // Simplifying moves a weight's Views back before its widening, so the two would never finish.
  if (op.is(ScalarOp::Convert) && r.binding(op.operands[0]).is_fixed()) return std::nullopt;
  const Type made = r.type(op.results[0]);
  const int rank = op.is<Reduce>() ? r.type(op.operands[0]).rank() : made.rank();
  // A total of windows keeps its leading axes. Any other total is small, or fuses with its users.
  if (op.is<Reduce>() && op.as<Reduce>()->axes != axis_range(made.rank(), rank))
    return std::nullopt;
  const size_t moved = op.is<Scatter>() ? 1 : 0;  // the operand whose elements a map places
  if (op.is<Gather, Scatter>() && r.type(op.operands[moved]).rank() != rank) return std::nullopt;

  std::optional<int> channel;
  for (const Value operand :
       std::span(op.operands).first(op.is<Gather, Scatter>() ? moved + 1 : op.operands.size())) {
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
