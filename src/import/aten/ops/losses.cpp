// Softmax and the losses, with their gradients.
#include "import/common/losses.h"

#include <array>

#include "import/aten/ops/table.h"
#include "import/common/norms.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

enum LossReduction : uint8_t { kNoReduction, kMeanReduction, kSumReduction };

Axes softmax_axes(const Node& node) {
  const int rank = static_cast<int>(node.shape().size());
  return rank == 0 ? Axes() : Axes{node.dim("dim", rank)};
}

Expr total_everywhere(ScalarOp op, Expr x, const Axes& axes) {
  return unreduce(reduce(op, x, axes), x.shape(), axes);
}

Exprs softmax_op(Node& node) { return {softmax(node.operand("self"), softmax_axes(node))}; }
Exprs log_softmax_op(Node& node) { return {log_softmax(node.operand("self"), softmax_axes(node))}; }

Exprs safe_softmax_op(Node& node) {
  const Expr x = node.operand("self");
  const Axes axes = softmax_axes(node);
  return {select(total_everywhere(ScalarOp::Maximum, x, axes) == -HUGE_VAL, 0, softmax(x, axes))};
}

Exprs softmax_backward_op(Node& node) {
  const Expr incoming = node.operand("grad_output"), y = node.operand("output");
  return {y * (incoming - total_everywhere(ScalarOp::Add, incoming * y, softmax_axes(node)))};
}

Exprs log_softmax_backward_op(Node& node) {
  const Expr incoming = node.operand("grad_output");
  return {incoming - exp(node.operand("output")) *
                         total_everywhere(ScalarOp::Add, incoming, softmax_axes(node))};
}

Expr sum_of_all(Expr x) { return reduce(ScalarOp::Add, x, axis_range(0, x.rank())); }

Expr reduce_losses(const Node& node, Expr losses, Expr count) {
  const int64_t reduction = node.integer("reduction", kMeanReduction);
  if (reduction == kNoReduction) return reshape(losses, node.shape());
  return reduction == kMeanReduction ? sum_of_all(losses) / count : sum_of_all(losses);
}

// Scores of one sample get a batch of 1.
Expr batch_of_scores(const Node& node) {
  const Expr scores = node.tensor("self").to(node.math_type());
  node.require(scores.rank() > 0, "has scores without classes");
  return scores.rank() == 1 ? insert_axis(scores, 0) : scores;
}

Labels read_labels(const Node& node, const Shape& scores) {
  const Expr target = node.tensor("target");
  node.require(target.element().is_integer(), "needs integers as its target");
  const Expr given =
      node.conform(target.rank() == 0 ? ravel(target) : target, erased(scores, 1)).to(kI64);
  const Expr is_ignored = given == number(given, node.size("ignore_index", -100));
  Labels labels = {select(is_ignored, 0, given), is_ignored};
  node.require_at_most(1, scores[1], "has {1} classes");
  if (node.has("weight")) labels.class_weights = node.conform(node.tensor("weight"), {scores[1]});
  return labels;
}

Labels checked_labels(const Node& node, const Shape& scores) {
  const Labels labels = read_labels(node, scores);
  node.require_within_in_call(labels.classes, 0, scores[1],
                              "has the target {}, an index out of range for {} classes");
  return labels;
}

Exprs nll_loss_op(Node& node) {
  const Expr scores = batch_of_scores(node);
  const Labels labels = checked_labels(node, scores.shape());
  const Expr weight = sum_of_all(labels.weights(scores.element()));
  const bool totals =
      node.integer("reduction", kMeanReduction) != kNoReduction || node.tensor("self").rank() == 1;
  return {reduce_losses(node, labels.negative_likelihoods(scores), weight),
          totals ? weight : weight.like(0)};
}

// A comparison, and not a scatter into zeros, so that it joins the kernel of softmax's gradient.
Exprs nll_loss_backward_op(Node& node) {
  const Shape shape = batch_of_scores(node).shape();
  const Labels labels = read_labels(node, shape);
  const ElementType type = node.math_type(), position = position_type(shape[1]);
  Expr incoming = node.broadcast(node.tensor("grad_output").to(type), labels.classes.shape());
  if (node.integer("reduction") == kMeanReduction)
    incoming = incoming / node.tensor("total_weight", 0).to(type);
  const Expr slope = select(labels.is_ignored, 0, -incoming * labels.weights(type));
  const Expr is_target = unreduce(labels.classes.to(position), shape, {1}) ==
                         iota(node.builder, shape, axis(1), position);
  return {reshape(select(is_target, unreduce(slope, shape, {1}), 0), node.shape())};
}

Exprs cross_entropy_op(Node& node) {
  const Expr logs = log_softmax(batch_of_scores(node), {1});
  const double smoothing = node.real("label_smoothing", 0);
  const Expr classes = number(logs, logs.size(1));
  const Expr weighted =
      node.has("weight")
          ? logs * node.vector_along(node.tensor("weight").to(logs.element()), logs.shape(), 1)
          : logs;
  if (node.tensor("target").element().is_float()) {
    const Expr target = node.conform(node.tensor("target"), node.tensor("self").shape());
    const Expr shares =
        reshape(target, logs.shape()).to(logs.element()) * (1 - smoothing) + smoothing / classes;
    const Expr losses = -reduce(ScalarOp::Add, weighted * shares, {1});
    return {reduce_losses(node, losses, number(logs, element_count(losses.shape())))};
  }
  const Labels labels = checked_labels(node, logs.shape());
  Expr losses = labels.negative_likelihoods(logs);
  if (smoothing != 0) {
    const Expr spread = select(labels.is_ignored, 0, -reduce(ScalarOp::Add, weighted, {1}));
    losses = losses * (1 - smoothing) + spread * (smoothing / classes);
  }
  return {reduce_losses(node, losses, sum_of_all(labels.weights(logs.element())))};
}

Exprs mse_loss_op(Node& node) {
  const ElementType type = node.math_type();
  const Exprs x = node.broadcast({node.tensor("self").to(type), node.tensor("target").to(type)});
  const Expr error = x[0] - x[1];
  return {reduce_losses(node, error * error, number(error, element_count(error.shape())))};
}

Exprs mse_loss_backward_op(Node& node) {
  const Expr error = node.operand("self") - node.operand("target");
  const Dim count = node.integer("reduction") == kMeanReduction ? element_count(node.shape()) : 1;
  return {error * (2 / number(error, count)) * node.operand("grad_output")};
}

constexpr auto kLossOps = std::to_array<OpDefinition>({
    {"_softmax softmax.int special_softmax", softmax_op},
    {"_log_softmax log_softmax.int special_log_softmax", log_softmax_op},
    {"_safe_softmax", safe_softmax_op},
    {"_softmax_backward_data", softmax_backward_op},
    {"_log_softmax_backward_data", log_softmax_backward_op},
    {"nll_loss_forward nll_loss2d_forward nll_loss nll_loss2d nll_loss_nd", nll_loss_op},
    {"nll_loss_backward nll_loss2d_backward", nll_loss_backward_op},
    {"cross_entropy_loss", cross_entropy_op},
    {"mse_loss", mse_loss_op},
    {"mse_loss_backward", mse_loss_backward_op},
});

}  // namespace

OpFamily loss_ops() { return kLossOps; }

}  // namespace tenon::aten
