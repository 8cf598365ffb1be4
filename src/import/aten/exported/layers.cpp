// Layers of torch.nn that PyTorch defines by other ops.
#include <array>

#include "import/aten/exported/table.h"
#include "import/common/einsum.h"
#include "import/common/real_math.h"
#include "import/common/reductions.h"
#include "import/common/resampling.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs relu6_op(Node& node) {
  return translate_as(node, "hardtanh",
                      {{"min_val", integer_argument(0)}, {"max_val", integer_argument(6)}});
}

// The constants are those of Klambauer et al., "Self-normalizing neural networks".
Exprs selu_op(Node& node) {
  return translate_as(
      node, "elu",
      {{"alpha", real_argument(1.6732632423543772)}, {"scale", real_argument(1.0507009873554805)}});
}

Exprs plain_log_sigmoid_op(Node& node) { return {-softplus(-node.operand("self"))}; }

Exprs channel_prelu_op(Node& node) {
  const Expr x = node.operand("self"), slopes = node.tensor("weight").to(x.element());
  node.require(x.rank() > 1 || element_count(slopes.shape()) == 1, "has no channels");
  return {select(x > 0, x, x * node.along(slopes, x.shape(), 1))};
}

Exprs gated_linear_op(Node& node) {
  const Expr x = widen(node.tensor("self"));
  const int along = node.axis(node.integer("dim", -1), x.rank());
  const Dim half = node.divide(x.size(along), 2, "features");
  return {slice(x, along, 0, half) * logistic(slice(x, along, half, half))};
}

// Reads x in the shape `split`, puts those axes in an order, and joins them as the result has them.
Expr rearranged(const Node& node, Expr x, const Shape& split, const Axes& order) {
  for (const Shape& shape : {split, node.shape()})
    node.require_equal(element_count(x.shape()), element_count(shape), "makes {1} elements of {0}");
  return reshape(transpose(reshape(x, split), order), node.shape());
}

template <bool kSpreads>
Exprs pixel_shuffle_op(Node& node) {
  const Expr x = node.tensor("self");
  const Shape fine = kSpreads ? node.shape() : x.shape(),
              coarse = kSpreads ? x.shape() : node.shape();
  const int c = x.rank() - 3;
  const Dim factor = node.size(node.name_of_input(1));
  node.require(c >= 0 && fine.size() == coarse.size(), "has {}; expected images", type_name(x));
  const Dim planes = element_count(pick(fine, axis_range(0, c + 1)));
  const Dim &rows = coarse[c + 1], &columns = coarse[c + 2];
  return {kSpreads ? rearranged(node, x, {planes, factor, factor, rows, columns}, {0, 3, 1, 4, 2})
                   : rearranged(node, x, {planes, rows, factor, columns, factor}, {0, 2, 4, 1, 3})};
}

Exprs channel_shuffle_op(Node& node) {
  const Expr x = node.tensor("self");
  node.require(x.rank() >= 2, "has {}; expected channels", type_name(x));
  const Dim groups = node.size("groups"), each = node.divide(x.size(1), groups, "channels");
  return {view(x, x.shape(),
               replaced(identity_map(x.rank()), 1,
                        mod(axis(1), groups) * each + floor_div(axis(1), groups)))};
}

Exprs affine_grid_op(Node& node) {
  const Expr theta = widen(node.tensor("theta", 3));
  const Shape shape = node.shape();
  node.require(shape.size() > 2, "makes the shape {}", to_string(shape));
  const Shape grid(shape.begin() + 1, shape.end() - 1);
  return {affine_grid(node.conform(theta, {shape[0], grid.size(), grid.size() + 1}), grid,
                      node.flag("align_corners"))};
}

Exprs bilinear_op(Node& node) {
  const Expr y = einsum(node, "...i,oij,...j->...o",
                        {node.tensor("input1"), node.tensor("weight"), node.tensor("input2")});
  return {node.has("bias") ? widen(y) + node.operand("bias") : y};
}

Exprs pairwise_distance_op(Node& node) {
  const Exprs both = node.broadcast({node.tensor("x1"), node.tensor("x2")});
  const Axes last = {node.axis(-1, both[0].rank())};
  const Expr gaps = both[0].to(node.math_type()) - both[1].to(node.math_type());
  const Expr lengths = vector_norm(abs(gaps + node.real("eps", 1e-6)), last, node.real("p", 2));
  return {node.flag("keepdim") ? keep_axes(lengths, gaps.shape(), last) : lengths};
}

constexpr auto kLayerOps = std::to_array<OpDefinition>({
    {"relu6", relu6_op},
    {"selu", selu_op},
    {"log_sigmoid", plain_log_sigmoid_op},
    {"prelu", channel_prelu_op},
    {"glu", gated_linear_op},
    {"pixel_shuffle", pixel_shuffle_op<true>, ByParts},
    {"pixel_unshuffle", pixel_shuffle_op<false>, ByParts},
    {"channel_shuffle", channel_shuffle_op, ByParts},
    {"affine_grid_generator", affine_grid_op},
    {"bilinear", bilinear_op},
    {"pairwise_distance", pairwise_distance_op},
});

}  // namespace

OpFamily layer_ops() { return kLayerOps; }

}  // namespace tenon::aten
