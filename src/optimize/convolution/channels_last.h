// Carries the layout of a convolution's result on to the next convolution.
#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

// A convolution makes its result with the channels last, and a View gives that the program's order.
// This rule moves such Views past the ops that follow, until they meet the next and cancel.
class ChannelsLast {
 public:
  explicit ChannelsLast(Facts& facts) : facts_(facts) {}

  void start_at(graph::Value result) { is_carried_[result] = true; }

  graph::Replacement carry(graph::Rewriter& r, graph::Op& op);

 private:
  std::optional<int> channel_axis(const graph::Rewriter& r, graph::Value value) const;
  std::optional<graph::Value> ungroup(graph::Rewriter& r, const graph::Op& op);
  std::optional<graph::Value> store_under_windows(graph::Rewriter& r, const graph::Op& windows);

  Facts& facts_;
  graph::ValueMap<bool> is_carried_;
};

}  // namespace tenon::optimize
