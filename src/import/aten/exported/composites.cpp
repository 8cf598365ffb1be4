// Arithmetic that PyTorch defines by other ops, and that an exported program keeps whole.
#include <algorithm>
#include <array>
#include <numbers>

#include "import/aten/exported/table.h"
#include "import/aten/ops/operands.h"
#include "import/common/einsum.h"
#include "import/common/indexing.h"
#include "import/common/products.h"
#include "import/common/sorting.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs square_op(Node& node) {
  return translate_as(node, "mul.Tensor", {{"other", node.argument("self")}});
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

Exprs is_in_op(Node& node) {
  const Expr x = node.tensor(node.name_of_input(0)),
             set = ravel(node.tensor(node.name_of_input(1)));
  const ElementType type = x.element().is_float() || set.element().is_float() ? kF64 : kI64;
  const Shape pairs = join(x.shape(), set.shape());
  const Expr matches = unreduce(x.to(type), pairs, {x.rank()}) == broadcast_to(set.to(type), pairs);
  const Expr found = reduce(ScalarOp::Maximum, matches, {x.rank()});
  return {node.flag("invert") ? ~found : found};
}

// A vector becomes a diagonal of zeros, and `diag` of a matrix reads one.
Exprs embed_diagonal_op(Node& node) {
  const bool is_plain = node.syntax.op == "diag";
  const Arguments place = {
      {"offset", integer_argument(node.integer(is_plain ? "diagonal" : "offset", 0))},
      {"dim1", integer_argument(node.integer("dim1", -2))},
      {"dim2", integer_argument(node.integer("dim2", -1))}};
  if (is_plain && node.tensor("self").rank() == 2) return translate_as(node, "diagonal", place);
  return translate_as(node, "diagonal_backward",
                      join(place, {{"grad_output", node.argument("self")}}));
}

Exprs cross_op(Node& node) {
  const Shape shape = node.shape();
  const int64_t first_triple = std::ranges::find(shape, Dim(3)) - shape.begin();
  const int along = node.axis(node.integer("dim", node.syntax.op == "cross" ? first_triple : -1),
                              static_cast<int>(shape.size()));
  node.require_equal(shape[along], 3, "has vectors of {0} elements; expected {1}");
  const auto turned = [&](Node::Name name, int by) {
    return view(node.operand(name), shape,
                replaced(identity_map(shape.size()), along, mod(axis(along) + Dim(by), 3)));
  };
  return {turned("self", 1) * turned("other", 2) - turned("self", 2) * turned("other", 1)};
}

Exprs cosine_window_op(Node& node) {
  const Shape shape = node.shape();
  node.require(shape.size() == 1, "makes the shape {}", to_string(shape));
  const bool is_hann = node.syntax.op.starts_with("hann");
  const Expr steps = iota(node.builder, shape, axis(0)).to(node.math_type());
  const Expr period = number(steps, shape[0] - !node.flag("periodic", true));
  const Expr wave = cos(steps * (2 * std::numbers::pi / period));
  return {select(number(steps, shape[0]) == 1, 1, is_hann ? 0.5 - 0.5 * wave : 0.54 - 0.46 * wave)};
}

Exprs as_cdist_op(Node& node) { return translate_as(node, "_cdist_forward"); }

constexpr auto kCompositeOps = std::to_array<OpDefinition>({
    {"square", square_op, WithComplex},
    {"isfinite", is_finite_op},
    {"var var.dim var_mean var_mean.dim", spread_op<false>, WithComplex},
    {"std std.dim std_mean std_mean.dim", spread_op<true>, WithComplex},
    {"norm.Scalar norm.ScalarOpt_dim frobenius_norm.dim", p_norm_op, WithComplex},
    {"linalg_norm linalg_norm.ord_str", linalg_norm_op, WithComplex},
    {"_weight_norm", weight_norm_op},
    {"cosine_similarity", cosine_similarity_op},
    {"einsum", einsum_op, OpDefinition::AliasesItems},
    {"outer ger", outer_op},
    {"tensordot", tensordot_op},
    {"argsort argsort.stable", argsort_op},
    {"take_along_dim", take_along_op, ByParts},
    {"one_hot", one_hot_op},
    {"isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor", is_in_op},
    {"diag diag_embed", embed_diagonal_op, ByParts},
    {"cross linalg_cross", cross_op},
    {"hann_window hann_window.periodic hamming_window hamming_window.periodic", cosine_window_op},
    {"cdist", as_cdist_op},
    {"diff", difference_op, ByParts},
});

}  // namespace

OpFamily composite_ops() { return kCompositeOps; }

}  // namespace tenon::aten
