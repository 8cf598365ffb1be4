// The layer, RMS, group, batch and instance norms, and their gradients.
#include "import/common/norms.h"

#include <array>
#include <cfloat>

#include "import/aten/ops/table.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

constexpr double kDefaultNormEpsilon = 1e-5;

Expr norm_input(const Node& node, int least_rank, Node::Name name = "input") {
  const Expr x = node.tensor(name);
  node.require(x.element().is_float() && x.rank() >= least_rank, "cannot normalize {}",
               type_name(x));
  return widen(x);
}

Expr incoming_gradient(const Node& node, Expr x) {
  return node.conform(node.tensor("grad_out").to(x.element()), x.shape());
}

// An argument with an element for each position along these axes of x, whatever its own shape.
Expr norm_statistic(const Node& node, Node::Name name, Expr x, const Axes& axes) {
  const Expr given = node.tensor(name).to(x.element());
  const Shape shape = pick(x.shape(), axes);
  node.require_equal(element_count(given.shape()), element_count(shape),
                     fmt::format("has {{0}} elements in its {}; expected {{1}}", name));
  return reshape(given, shape);
}

Expr spread_statistic(const Node& node, Node::Name name, Expr x, const Axes& axes) {
  return broadcast(norm_statistic(node, name, x, axes), x.shape(), axes);
}

Expr weighted(const Node& node, Expr x, const Axes& axes) {
  return node.has("weight") ? x * spread_statistic(node, "weight", x, axes) : x;
}

Expr biased(const Node& node, Expr x, const Axes& axes) {
  return node.has("bias") ? x + spread_statistic(node, "bias", x, axes) : x;
}

Expr weighted_and_biased(const Node& node, Expr x, const Axes& axes) {
  return biased(node, weighted(node, x, axes), axes);
}

// Gives each tensor the shape of its output, from which it differs by axes that are split, or have
// the size 1. On the CPU, some statistics are declared empty.
Exprs as_norm_outputs(const Node& node, Exprs made) {
  for (size_t i = 0; i < made.size(); ++i) {
    if (!node.wants(i)) continue;
    const Dim count = element_count(node.shape(i));
    if (count == 0) {
      made[i] = full(node.builder, node.shape(i), 0, node.element(i));
      continue;
    }
    node.require_equal(element_count(made[i].shape()), count,
                       "makes {0} elements for an output that has {1}");
    made[i] = reshape(made[i], node.shape(i));
  }
  return made;
}

// Of the input, the weight and the bias, where the weight varies within what the norm `pools`.
Exprs pooled_norm_gradients(const Node& node, Expr x, Expr incoming, const Axes& pools,
                            const Axes& features) {
  const Axes kept = other_axes(x.rank(), pools);
  const bool centers = node.has("mean");
  const Expr factor = spread_statistic(node, "rstd", x, kept);
  const Expr standard = (centers ? x - spread_statistic(node, "mean", x, kept) : x) * factor;
  const Expr of_input =
      standardized_gradient(weighted(node, incoming, features), standard, pools, centers) * factor;
  const Axes others = other_axes(x.rank(), features);
  return as_norm_outputs(node, {of_input, reduce(ScalarOp::Add, incoming * standard, others),
                                reduce(ScalarOp::Add, incoming, others)});
}

// Layer and RMS norms

Axes normalized_axes(const Node& node, Expr x) {
  const Dims sizes = node.sizes("normalized_shape");
  node.require(sizes.size() <= x.rank(), "normalizes {} axes of {}", sizes.size(), type_name(x));
  const Axes axes = axis_range(x.rank() - std::ssize(sizes), x.rank());
  for (size_t i = 0; i < sizes.size(); ++i)
    node.require_equal(x.size(axes[i]), sizes[i], "normalizes {1} elements of an axis of {0}");
  return axes;
}

Exprs layer_norm_op(Node& node) {
  const Expr x = norm_input(node, 0);
  const Axes axes = normalized_axes(node, x);
  const Standardized standard(x, axes, node.real("eps", kDefaultNormEpsilon));
  return as_norm_outputs(
      node, {weighted_and_biased(node, standard.result, axes), standard.center, standard.factor});
}

Exprs rms_norm_op(Node& node) {
  const Expr x = norm_input(node, 0);
  const Axes axes = normalized_axes(node, x);
  const double epsilon = node.real("eps", x.element() == kF64 ? DBL_EPSILON : FLT_EPSILON);
  const Standardized standard(x, axes, epsilon, false);
  return as_norm_outputs(node, {weighted(node, standard.result, axes), standard.factor});
}

Exprs layer_norm_backward_op(Node& node) {
  const Expr x = norm_input(node, 0);
  const Axes axes = normalized_axes(node, x);
  return pooled_norm_gradients(node, x, incoming_gradient(node, x), axes, axes);
}

// Group norms

// [batch, groups, channels of a group, spatial...]
Expr with_channel_groups(const Node& node, Expr x) {
  const Dim groups = node.size(node.has("group") ? "group" : "num_groups");
  const Dim width = node.divide(x.size(1), groups, "channels");
  return reshape(x, inserted(replaced(x.shape(), 1, width), 1, groups));
}

Exprs group_norm_op(Node& node) {
  const Expr x = norm_input(node, 2), grouped = with_channel_groups(node, x);
  const Axes pools = axis_range(2, grouped.rank());
  const Standardized standard(grouped, pools, node.real("eps", kDefaultNormEpsilon));
  return as_norm_outputs(
      node, {weighted_and_biased(node, standard.result, {1, 2}), standard.center, standard.factor});
}

Exprs group_norm_backward_op(Node& node) {
  const Expr x = norm_input(node, 2), grouped = with_channel_groups(node, x);
  return pooled_norm_gradients(node, grouped, reshape(incoming_gradient(node, x), grouped.shape()),
                               axis_range(2, grouped.rank()), {1, 2});
}

// Batch and instance norms

Expr channel_vector(const Node& node, Node::Name name, Expr x, double otherwise) {
  return node.has(name) ? norm_statistic(node, name, x, {1})
                        : full(node.builder, {x.size(1)}, otherwise, x.element());
}

// Gives the result, the mean, 1 over the deviation, and then the new running mean and variance.
Exprs normalize_channels(const Node& node, bool measures, bool pools_batch = true) {
  const Expr x = norm_input(node, 2);
  const double epsilon = node.real("eps");
  if (!measures) {
    const Expr center = norm_statistic(node, "running_mean", x, {1});
    const Expr variance = norm_statistic(node, "running_var", x, {1});
    return {batch_norm(x, 1, channel_vector(node, "weight", x, 1),
                       channel_vector(node, "bias", x, 0), center, variance, epsilon),
            center, rsqrt(variance + epsilon), center, variance};
  }
  const Axes pools = other_axes(x.rank(), pools_batch ? Axes{1} : Axes{0, 1});
  const auto [center, variance] = moments(x, pools);
  const Expr factor = rsqrt(variance + epsilon);
  const auto moved = [&](Node::Name running, Expr measured) {
    const Expr momentum = node.scalar("momentum", x.element());
    return momentum * (pools_batch ? measured : mean(measured, {0})) +
           (1 - momentum) * channel_vector(node, running, x, 0);
  };
  const Expr count = number(x, element_count(pick(x.shape(), pools)));
  const Expr scale = weighted(node, factor, {factor.rank() - 1});
  const Expr scaled = (x - unreduce(center, x.shape(), pools)) * unreduce(scale, x.shape(), pools);
  return {biased(node, scaled, {1}), center, factor, moved("running_mean", center),
          moved("running_var", variance * (count / (count - 1)))};
}

// These are not functional: they write the running statistics, if they have any.
Exprs normalize_channels_in_place(const Node& node, bool measures, bool pools_batch = true) {
  const Exprs made = normalize_channels(node, measures, pools_batch);
  for (const auto& [name, moved] : {std::pair("running_mean", made[3]), {"running_var", made[4]}}) {
    if (measures && node.has(name))
      node.translator.update(node.argument(name), {moved.to(node.tensor(name).element())});
  }
  return as_norm_outputs(node, made);
}

Exprs batch_norm_op(Node& node) { return normalize_channels_in_place(node, node.flag("training")); }

Exprs instance_norm_op(Node& node) {
  return normalize_channels_in_place(node, node.flag("use_input_stats"), false);
}

Exprs functional_batch_norm_op(Node& node) {
  return as_norm_outputs(node, normalize_channels(node, node.flag("training")));
}

// Its fourth output is an empty tensor, which cuDNN alone has a use for.
Exprs updating_batch_norm_op(Node& node) {
  Exprs made = normalize_channels(node, true);
  made.insert(made.begin() + 3, made[1]);
  return as_norm_outputs(node, made);
}

Exprs batch_norm_backward_op(Node& node) {
  const Expr x = norm_input(node, 2), incoming = incoming_gradient(node, x);
  const bool measured = node.flag(node.has("train") ? "train" : "update");
  const auto vector = [&](Node::Name name) { return norm_statistic(node, name, x, {1}); };
  const Expr factor = measured ? vector(node.has("save_invstd") ? "save_invstd" : "save_var")
                               : rsqrt(vector("running_var") + node.real("eps"));
  const Expr scale = channel_vector(node, "weight", x, 1);
  Exprs gradients = batch_norm_gradients(
      x, 1, scale, vector(measured ? "save_mean" : "running_mean"), factor, incoming);
  if (!measured) gradients[0] = incoming * broadcast(scale * factor, x.shape(), {1});
  return as_norm_outputs(node, gradients);
}

// Of w = v * g / norm, where each slice of v along `dim` has its own g and norm.
Exprs weight_norm_backward_op(Node& node) {
  const Expr incoming = node.operand("grad_w"), v = node.operand("saved_v");
  const Expr norm = node.operand("saved_norms");
  const Axes others = other_axes(v.rank(), {node.dim("dim", v.rank())});
  const Expr along_v = reduce(ScalarOp::Add, incoming * v / norm, others);
  const Expr across_v = incoming - v * unreduce(along_v, v.shape(), others) / norm;
  return {across_v * node.operand("saved_g") / norm, keep_axes(along_v, v.shape(), others)};
}

constexpr auto kNormOps = std::to_array<OpDefinition>({
    {"native_layer_norm layer_norm", layer_norm_op},
    {"_fused_rms_norm rms_norm", rms_norm_op},
    {"native_layer_norm_backward", layer_norm_backward_op},
    {"native_group_norm group_norm", group_norm_op},
    {"native_group_norm_backward", group_norm_backward_op},
    {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit.no_stats "
     "_native_batch_norm_legit_no_training _batch_norm_no_update",
     batch_norm_op},
    {"_native_batch_norm_legit_functional", functional_batch_norm_op},
    {"_batch_norm_with_update_functional", updating_batch_norm_op},
    {"native_batch_norm_backward batch_norm_backward", batch_norm_backward_op},
    {"instance_norm", instance_norm_op},
    {"_weight_norm_interface_backward", weight_norm_backward_op},
});

}  // namespace

OpFamily norm_ops() { return kNormOps; }

}  // namespace tenon::aten
