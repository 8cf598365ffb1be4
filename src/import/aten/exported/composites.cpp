// Arithmetic that PyTorch defines by other ops, and that an exported program keeps whole.
#include <array>

#include "import/aten/exported/table.h"
#include "import/aten/ops/operands.h"
#include "import/common/einsum.h"
#include "import/common/indexing.h"
#include "import/common/products.h"
#include "import/common/real_math.h"
#include "import/common/sorting.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs square_op(Node& node) {
  return translate_as(node, "mul.Tensor", {{"other", node.argument("self")}});
}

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

Exprs is_finite_op(Node& node) {
  const Expr x = node.tensor("self");
  return {x.element().is_float() ? is_finite(x) : full(node.builder, x.shape(), 1, kBool)};
}

template <bool kTakesRoot>
Exprs spread_op(Node& node) {
  return translate_as(node, kTakesRoot ? "std.correction" : "var.correction");
}

Exprs p_norm_op(Node& node) {
  return translate_as(node, "linalg_vector_norm",
                      {{"ord", node.has("p") ? node.argument("p") : syntax::Argument()}});
}

// Over two axes, an order means a norm of matrices.
Exprs linalg_norm_op(Node& node) {
  const size_t axes =
      node.has("dim") ? node.items("dim").size() : node.declared("self").shape.size();
  if (node.text("ord") == "fro" || !node.has("ord"))
    return translate_as(node, "linalg_vector_norm", {{"ord", {}}});
  node.require(axes == 1, "takes a norm of matrices other than Frobenius's");
  return translate_as(node, "linalg_vector_norm");
}

Expr lengths_along(Expr x, const Axes& axes) {
  return unreduce(sqrt(reduce(ScalarOp::Add, x * x, axes)), x.shape(), axes);
}

Exprs weight_norm_op(Node& node) {
  const Expr direction = node.operand("v");
  const int64_t dim = node.integer("dim", 0);
  const Axes kept = dim == -1 ? Axes() : Axes{node.axis(dim, direction.rank())};
  return {direction *
          (node.operand("g") / lengths_along(direction, other_axes(direction.rank(), kept)))};
}

Exprs cosine_similarity_op(Node& node) {
  const Exprs both = node.broadcast({node.tensor("x1"), node.tensor("x2")});
  const Axes along = {node.axis(node.integer("dim", 1), both[0].rank())};
  const auto unit = [&](Expr x) {
    x = x.to(node.math_type());
    return x / maximum(lengths_along(x, along), node.real("eps", 1e-8));
  };
  return {reduce(ScalarOp::Add, unit(both[0]) * unit(both[1]), along)};
}

Exprs einsum_op(Node& node) {
  return {einsum(node, node.text("equation"), node.tensors("tensors"))};
}

Exprs outer_op(Node& node) {
  const auto vector = [&](Node::Name name, int along) {
    node.require(node.shape().size() == 2, "makes the shape {}", to_string(node.shape()));
    return node.vector_along(node.converted(name), node.shape(), along);
  };
  return {Expr::apply(total_for(ScalarOp::Multiply, node.element()),
                      {vector("self", 0), vector("vec2", 1)})};
}

Exprs tensordot_op(Node& node) {
  const Expr a = node.tensor("self"), b = node.tensor("other");
  const Axes left = node.axes(node.integers("dims_self"), a.rank());
  const Axes right = node.axes(node.integers("dims_other"), b.rank());
  node.require(left.size() == right.size(), "pairs {} axes with {}", left.size(), right.size());
  return {dot(a, b, {{}, {}, left, right}, node.math_type())};
}

Exprs argsort_op(Node& node) {
  const Expr x = widen(with_an_axis(node.tensor("self")));
  const Expr order = sort(x, node.dim("dim", x.rank(), -1), node.flag("descending")).positions;
  return {reshape(order, node.tensor("self").shape())};
}

Exprs take_along_op(Node& node) {
  Expr x = node.tensor("self"), indices = node.tensor("indices");
  if (!node.has("dim")) x = ravel(x), indices = ravel(indices);
  const Shape shape = node.shape();
  const int along = node.axis(node.integer("dim", 0), x.rank());
  node.require(x.rank() == shape.size(), "cannot take {} from {}", to_string(shape), type_name(x));
  indices = checked_positions(node, indices, x.size(along), Negatives::CountFromEnd);
  return {gather_along(node.broadcast(x, replaced(shape, along, x.size(along))), along,
                       node.broadcast(indices, shape))};
}

Exprs one_hot_op(Node& node) {
  const Expr given = node.tensor("self");
  const Dim classes = node.size("num_classes", -1);
  node.require_at_most(1, classes, "has {1} classes; give it their number");
  const Expr labels = checked_positions(node, given, classes, Negatives::Refused).to(kI64);
  const Shape shape = join(labels.shape(), {classes});
  return {unreduce(labels, shape, {labels.rank()}) ==
          iota(node.builder, shape, axis(labels.rank()))};
}

Exprs difference_op(Node& node) {
  const Shape shape = node.shape();
  const int along = node.axis(node.integer("dim", -1), static_cast<int>(shape.size()));
  Exprs pieces;
  for (const Node::Name name : {"prepend", "self", "append"}) {
    if (name != "self" && !node.has(name)) continue;
    const Expr piece = node.tensor(name, static_cast<int>(shape.size())).to(node.element());
    pieces.push_back(node.conform(piece, replaced(shape, along, piece.size(along))));
  }
  Expr x = concatenate(pieces, along);
  node.require(node.integer("n", 1) <= kMaxRank, "takes too many differences");
  for (int64_t i = 0; i < node.integer("n", 1) && x.size(along) != 0; ++i) {
    const Dim count = x.size(along) - 1;
    node.require_at_most(0, count, "takes differences along an empty axis");
    const Expr later = slice(x, along, 1, count), earlier = slice(x, along, 0, count);
    x = x.element().is_bool() ? later ^ earlier : later - earlier;
  }
  return {x};
}

constexpr auto kCompositeOps = std::to_array<OpDefinition>({
    {"square", square_op, WithComplex},
    {"relu6", relu6_op},
    {"selu", selu_op},
    {"log_sigmoid", plain_log_sigmoid_op},
    {"prelu", channel_prelu_op},
    {"glu", gated_linear_op},
    {"isfinite", is_finite_op},
    {"var var.dim var_mean var_mean.dim", spread_op<false>, WithComplex},
    {"std std.dim std_mean std_mean.dim", spread_op<true>, WithComplex},
    {"norm.Scalar norm.ScalarOpt_dim frobenius_norm.dim", p_norm_op, WithComplex},
    {"linalg_norm linalg_norm.ord_str", linalg_norm_op, WithComplex},
    {"_weight_norm", weight_norm_op},
    {"cosine_similarity", cosine_similarity_op},
    {"einsum", einsum_op},
    {"outer ger", outer_op},
    {"tensordot", tensordot_op},
    {"argsort argsort.stable", argsort_op},
    {"take_along_dim", take_along_op, ByParts},
    {"one_hot", one_hot_op},
    {"diff", difference_op, ByParts},
});

}  // namespace

OpFamily composite_ops() { return kCompositeOps; }

}  // namespace tenon::aten
