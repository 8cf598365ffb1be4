// Hyper-connections, which widen a transformer's residual path to several streams. A block reads a
// mix of the streams, and its result is added to each.

#include "import/common/norms.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

// The node's first input, as [tokens..., streams, features]. With `num_branches`, the node has the
// last two as one axis.
class ResidualStreams {
 public:
  explicit ResidualStreams(const Node& node)
      : node_(node), is_flat_(node.integer("num_branches", 0) != 0), values_(grouped()) {
    node.require_at_most(1, min(count(), width()), "has no streams, or streams of no features");
  }

  Expr values() const { return values_; }
  int along() const { return values_.rank() - 2; }
  Shape tokens() const { return pick(values_.shape(), axis_range(0, along())); }
  Dim count() const { return values_.size(along()); }
  Dim width() const { return values_.size(along() + 1); }
  Expr as_given(Expr x) const { return reshape(x, node_.input(0).shape()); }

  // Each token has a gate for each stream, or for each feature of each. One scalar may serve all.
  Expr gates(size_t input) const {
    const Expr given = node_.input(input).to(values_.element());
    if (given.rank() == 0) return given;
    node_.require(given.rank() == along() + 1 || given.rank() == along() + 2,
                  "has gates of rank {}; expected {} or {}", given.rank(), along() + 1,
                  along() + 2);
    const Dim last = given.shape().back();
    const bool is_split = given.rank() == along() + 2;
    const Shape shape =
        join(tokens(), {count(), is_split ? last : node_.divide(last, count(), "gates")});
    const Expr checked = node_.conform(given, is_split ? shape : join(tokens(), {last}));
    return node_.broadcast(reshape(checked, shape), values_.shape());
  }

  // The streams share the scales, or each has its own.
  Expr scales(size_t input) const {
    const Expr given = node_.input(input).to(values_.element());
    const Expr rows =
        given.rank() == 1
            ? reshape(given, {node_.divide(given.size(0), width(), "scales"), width()})
            : node_.input_of_shape(input, {count(), width()}).to(values_.element());
    return node_.broadcast(rows, values_.shape());
  }

 private:
  Expr grouped() const {
    const Expr x = node_.input_of_rank_at_least(0, is_flat_ ? 1 : 2);
    if (!is_flat_) return x;
    const Dim count = node_.positive("num_branches");
    return reshape(x, join(erased(x.shape(), x.rank() - 1),
                           {count, node_.divide(x.shape().back(), count, "features")}));
  }

  const Node& node_;
  bool is_flat_;
  Expr values_;
};

Exprs branchwise_rms_norm(Node& node) {
  const ResidualStreams streams(node);
  const Expr y =
      Standardized(streams.values(), {streams.along() + 1}, node.real("epsilon", 1e-5), false)
          .result;
  return {streams.as_given(node.has(1) ? y * streams.scales(1) : y)};
}

Exprs hyper_connection_pre_mix(Node& node) {
  const ResidualStreams streams(node);
  return {reduce(ScalarOp::Add, streams.values() * streams.gates(1), {streams.along()}) *
          node.real("reduction_scale", 1)};
}

// A token's matrix has a row for each old stream, and a column for each new one.
Exprs hyper_connection_post_mix(Node& node) {
  const ResidualStreams streams(node);
  const int along = streams.along();
  const Shape shape = streams.values().shape();
  Expr kept = streams.values();
  if (node.has(3)) {
    const Shape pairs = inserted(shape, along, streams.count());
    const Expr matrices = node.input_of_shape(3, erased(pairs, along + 2)).to(kept.element());
    kept = reduce(ScalarOp::Add,
                  unreduce(kept, pairs, {along + 1}) * unreduce(matrices, pairs, {along + 2}),
                  {along});
  }
  const Expr block = node.input_of_shape(1, erased(shape, along));
  return {streams.as_given(kept + streams.gates(2) * unreduce(block, shape, {along}))};
}

Exprs scaled_silu(Node& node) {
  const Expr x = node.input(0);
  const Expr scaled = x * (node.has(1) ? node.scalar(1).to(x.element()) : node.real("alpha", 1));
  return {scaled * logistic(scaled)};
}

constexpr OpDefinition kMicrosoftStreamOps[] = {
    {"com.microsoft.BranchwiseRMSNorm", branchwise_rms_norm, 2, "epsilon num_branches",
     WidenedFloats},
    {"com.microsoft.HyperConnectionPostMix", hyper_connection_post_mix, 4, "num_branches",
     WidenedFloats},
    {"com.microsoft.HyperConnectionPreMix", hyper_connection_pre_mix, 2,
     "num_branches reduction_scale", WidenedFloats},
    {"com.microsoft.ScaledSiLU", scaled_silu, 2, "alpha", WidenedFloats},
};

}  // namespace

OpFamily microsoft_stream_ops() { return kMicrosoftStreamOps; }

}  // namespace tenon::onnx
