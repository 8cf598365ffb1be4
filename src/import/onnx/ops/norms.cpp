// The normalizations.
#include <algorithm>

#include "import/common/norms.h"
#include "import/common/windows.h"
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/indexing.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

constexpr double kUsualEpsilon = 1e-5;
constexpr double kMicrosoftEpsilon = 1e-12;

// The scale and the bias are these inputs, if the node has them.
Expr affine(const Node& node, Expr x, size_t scale, std::optional<size_t> bias) {
  const auto parameter = [&](size_t input) {
    return node.broadcast(node.wide_input(input).to(x.element()), x.shape());
  };
  x = x * parameter(scale);
  return bias && node.has(*bias) ? x + parameter(*bias) : x;
}

// Inputs 1 and 2 are a scale and a bias for each channel.
Expr by_channel(const Node& node, Expr x) {
  const auto vector = [&](size_t i) {
    return node.conform(node.input(i).to(x.element()), {x.size(1)});
  };
  return scale_and_shift(x, 1, vector(1), vector(2));
}

template <bool kCenters>
Exprs layer_norm(Node& node) {
  const Expr x = node.wide_input(0);
  const Axes axes = axis_range(node.axis(node.integer("axis", -1), x.rank()), x.rank());
  require_in_branch(node, element_count(pick(x.shape(), axes)) - 1,
                    "normalizes rows of no elements");
  const Standardized made(x, axes, node.real("epsilon", kUsualEpsilon), kCenters);
  const Expr y = affine(node, made.result, 1, 2);
  const auto statistic = [&](Expr total) {
    return keep_axes(total, x.shape(), axes).to(node.element_type("stash_type", kF32));
  };
  if (!kCenters) return {y.to(node.input(1).element()), statistic(made.factor)};
  return {y.to(node.input(0).element()), statistic(made.center), statistic(made.factor)};
}

template <bool kCenters>
Exprs skip_layer_norm(Node& node) {
  const size_t bias = kCenters ? 4 : 3;
  const ElementType element = node.input_of_rank_at_least(0, 1).element();
  const Expr x = node.wide_input(0);
  for (size_t input = 2; input <= bias; ++input) {
    if (node.has(input)) static_cast<void>(node.input_of_shape(input, {x.shape().back()}));
  }
  Expr sum = x + node.broadcast(node.wide_input(1), x.shape());
  if (node.has(bias)) sum = sum + node.broadcast(node.wide_input(bias), x.shape());
  const Axes axes = {x.rank() - 1};
  const Standardized made(sum, axes, node.real("epsilon", kMicrosoftEpsilon), kCenters);
  const Expr center = kCenters ? made.center : full(node.builder, made.center.shape(), 0, kF32);
  return {
      affine(node, made.result, 2, kCenters ? std::optional<size_t>(3) : std::nullopt).to(element),
      keep_axes(center, x.shape(), axes).to(kF32), keep_axes(made.factor, x.shape(), axes).to(kF32),
      sum.to(element)};
}

Exprs embed_layer_norm(Node& node) {
  const Shape tokens = node.input(0, 2).shape();
  const auto embed = [&](size_t table, Expr ids) {
    return widen(look_up_rows(node, node.input(table, 2), node.broadcast(ids, tokens)));
  };
  Expr sum = embed(2, node.indices(0)) +
             embed(3, node.has(8) ? node.indices(8) : iota(node.builder, tokens, axis(1)));
  if (node.has(1)) sum = sum + embed(4, node.indices(1));

  const Standardized made(sum, {2}, node.real("epsilon", kMicrosoftEpsilon));
  const Expr lengths =
      node.has(7) ? reduce(ScalarOp::Add, (node.input_of_shape(7, tokens) == 1).to(kI32), {1})
                  : full(node.builder, {tokens[0]}, 0, kI32);
  const ElementType element = node.input(2).element();
  return {affine(node, made.result, 5, 6).to(element), lengths, sum.to(element)};
}

Exprs batch_norm_op(Node& node) {
  if (node.input(0).rank() == 1) {  // a batch of one channel
    node.given[0] = insert_axis(node.input(0), 1).value();
    Exprs results = batch_norm_op(node);
    results[0] = ravel(results[0]);
    return results;
  }
  const Expr x = node.input_of_rank_at_least(0, 2);
  const auto vector = [&](size_t input) {
    return node.input_of_shape(input, {x.size(1)}).to(x.element());
  };
  const double epsilon = node.real("epsilon", kUsualEpsilon);
  if (!node.flag("spatial", true)) {
    const auto each = [&](size_t input) {
      return ravel(node.input_of_shape(input, erased(x.shape(), 0)).to(x.element()));
    };
    const Expr rows = reshape(x, {x.size(0), each(1).size(0)});
    return {reshape(batch_norm(rows, 1, each(1), each(2), each(3), each(4), epsilon,
                               Centering::FoldedIntoShift),
                    x.shape())};
  }
  if (!node.flag("training_mode"))
    return {batch_norm(x, 1, vector(1), vector(2), vector(3), vector(4), epsilon,
                       Centering::FoldedIntoShift)};
  const Standardized made(x, other_axes(x.rank(), {1}), epsilon);
  const double momentum = node.real("momentum", 0.9);
  const auto running = [&](size_t input, Expr now) {
    return vector(input) * momentum + now * (1 - momentum);
  };
  return {by_channel(node, made.result), running(3, made.center), running(4, made.variance)};
}

Exprs instance_norm(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 3);
  const Standardized made(x, axis_range(2, x.rank()), node.real("epsilon", kUsualEpsilon));
  return {by_channel(node, made.result)};
}

// Before opset 21, the scale and the bias had an element for each group.
Exprs group_norm(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 2);
  const int64_t groups = node.positive("num_groups");
  const Expr grouped =
      reshape(x, join({x.size(0), groups, node.divide(x.size(1), groups, "channels")},
                      pick(x.shape(), axis_range(2, x.rank()))));
  Expr y = Standardized(grouped, axis_range(2, grouped.rank()), node.real("epsilon", kUsualEpsilon))
               .result;
  if (node.version >= 21) y = reshape(y, x.shape());
  return {reshape(by_channel(node, y), x.shape())};
}

Exprs mean_variance_norm(Node& node) {
  const Expr x = node.input(0);
  std::vector<int64_t> usual = {0, 2, 3};
  if (node.flag("across_channels")) usual.push_back(1);
  Axes axes = node.axes(node.constant_integers("axes", 1).value_or(usual), x.rank());
  std::ranges::sort(axes);
  const Standardized made(x, axes, 0);
  const Expr centered = x - unreduce(made.center, x.shape(), axes);
  if (!node.flag("normalize_variance", true)) return {centered};
  return {centered / unreduce(sqrt(made.variance) + 1e-9, x.shape(), axes)};
}

Exprs lp_norm(Node& node) {
  const Expr x = node.input(0);
  const Axes axes = {node.axis(node.integer("axis", -1), x.rank())};
  const int64_t p = node.integer("p", 2);
  node.require(p == 1 || p == 2, "has {} as its p; expected 1 or 2", p);
  const Expr total = reduce(ScalarOp::Add, p == 1 ? abs(x) : x * x, axes);
  const Expr length = unreduce(p == 1 ? total : sqrt(total), x.shape(), axes);
  return {select(length == 0, 0, x / length)};
}

Exprs local_response_norm(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 2);
  const int64_t size = node.positive("size");
  WindowAxis neighbours = {.along = 1, .size = size, .low = (size - 1) / 2};
  neighbours.set_output_size(x.size(1));
  const Expr energy = mean(slide(x * x, 0, {neighbours}), {x.rank()});
  return {x /
          pow(node.real("bias", 1) + node.real("alpha", 1e-4) * energy, node.real("beta", 0.75))};
}

constexpr OpDefinition kNormOps[] = {
    {"BatchNormalization", batch_norm_op, 5, "epsilon is_test momentum spatial training_mode",
     WidenedFloats},
    {"GroupNormalization", group_norm, 3, "epsilon num_groups stash_type", WidenedFloats},
    {"InstanceNormalization", instance_norm, 3, "epsilon", WidenedFloats},
    {"LRN", local_response_norm, 1, "alpha beta bias size", WidenedFloats},
    {"LayerNormalization", layer_norm<true>, 3, "axis epsilon stash_type", Floats},
    {"LpNormalization", lp_norm, 1, "axis p", WidenedFloats},
    {"MeanVarianceNormalization", mean_variance_norm, 1, "across_channels axes normalize_variance",
     WidenedFloats},
    {"RMSNormalization", layer_norm<false>, 2, "axis epsilon stash_type", Floats},
    {"SimplifiedLayerNormalization", layer_norm<false>, 2, "axis epsilon stash_type", Floats},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_norm, 9, "epsilon mask_index_type"},
    {"com.microsoft.SkipLayerNormalization", skip_layer_norm<true>, 5, "epsilon", Floats},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_layer_norm<false>, 4, "epsilon",
     Floats},
};

}  // namespace

OpFamily norm_ops() { return kNormOps; }

}  // namespace tenon::onnx
