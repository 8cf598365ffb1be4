// The losses of classification.

#include "import/common/losses.h"
#include "import/common/norms.h"
#include "import/onnx/ops/indexing.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// `scores` is [batch, classes, ...], and the labels lack the second axis.
Expr negative_likelihood(const Node& node, Expr scores) {
  const Axes others = other_axes(scores.rank(), {1});
  const Expr given = node.conform(node.indices(1), pick(scores.shape(), others)).to(kI64);
  node.require_at_most(1, scores.size(1), "has {1} classes");
  const Expr is_ignored = node.has("ignore_index") ? given == node.integer("ignore_index")
                                                   : full(node.builder, given.shape(), 0, kBool);
  Labels labels = {checked_positions(node, select(is_ignored, 0, given), scores.size(1)),
                   is_ignored};
  if (node.has(2)) labels.class_weights = node.input_of_shape(2, {scores.size(1)});
  const Expr losses = labels.negative_likelihoods(scores);
  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  const auto total = [&](Expr x) { return reduce(ScalarOp::Add, x, axis_range(0, x.rank())); };
  return reduction == "none"  ? losses
         : reduction == "sum" ? total(losses)
                              : total(losses) / total(labels.weights(scores.element()));
}

Exprs cross_entropy(Node& node) {
  const Expr logs = log_softmax(node.input_of_rank_at_least(0, 2), {1});
  return {negative_likelihood(node, logs), logs};
}

constexpr OpDefinition kLossOps[] = {
    {"NegativeLogLikelihoodLoss",
     [](Node& node) { return Exprs{negative_likelihood(node, node.input_of_rank_at_least(0, 2))}; },
     3, "ignore_index reduction", OpDefinition::WidenedFloats},
    {"SoftmaxCrossEntropyLoss", cross_entropy, 3, "ignore_index reduction",
     OpDefinition::WidenedFloats},
};

}  // namespace

OpFamily loss_ops() { return kLossOps; }

}  // namespace tenon::onnx
