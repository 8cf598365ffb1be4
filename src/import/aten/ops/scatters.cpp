// Ops that write or combine elements at indices along one axis.
#include <array>
#include <map>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"
#include "import/common/indexing.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

// `how` is as the argument `reduce` has it, or empty to overwrite.
Expr scatter_combining(const Node& node, Expr x, int along, Expr positions, Expr updates,
                       std::string_view how) {
  if (element_count(x.shape()) == 0) return x;
  if (how.empty()) return scatter_along(x, along, positions, updates);
  static const std::map<std::string_view, ScalarOp> ops = {
      {"add", ScalarOp::Add},           {"sum", ScalarOp::Add},       {"mean", ScalarOp::Add},
      {"multiply", ScalarOp::Multiply}, {"prod", ScalarOp::Multiply}, {"amax", ScalarOp::Maximum},
      {"amin", ScalarOp::Minimum}};
  node.require(ops.contains(how), "has the reduction '{}'", how);
  node.require(!node.part || ops.at(how) == ScalarOp::Add, "does not multiply complex numbers");
  const ScalarOp op = total_for(ops.at(how), x.element());
  const bool includes_self = node.flag("include_self", true);
  const auto spread = [&](Expr scalar) { return broadcast_to(scalar, updates.shape()); };
  x = widen(x);
  if (!includes_self) x = scatter_along(x, along, positions, spread(identity_of(op, x)));
  const Expr total = scatter_along(x, along, positions, widen(updates), op);
  if (how != "mean") return total;
  const Expr before = full(node.builder, x.shape(), includes_self, kI64);
  const Expr counts =
      maximum(scatter_along(before, along, positions, spread(before.like(1)), ScalarOp::Add), 1)
          .to(x.element());
  return x.element().is_float() ? total / counts : floored_quotient(total, counts);
}

Exprs scatter_elements(const Node& node, std::string_view how) {
  const Expr self = node.tensor("self"), x = with_an_axis(self),
             indices = with_an_axis(node.tensor("index"));
  if (element_count(indices.shape()) == 0) return {self};
  const int along = node.dim("dim", x.rank());
  const Expr positions = element_positions(node, indices, x.shape(), along);
  const Expr source = node.has("src") ? with_an_axis(node.converted("src"))
                                      : node.broadcast(node.converted("value"), indices.shape());
  node.require(source.rank() == x.rank(), "writes {} into {}", type_name(source), type_name(x));
  for (int a = 0; a < x.rank(); ++a)
    node.require_at_most(indices.size(a), source.size(a), "has {0} indices for {1} elements");
  return {reshape(scatter_combining(node, x, along, positions, crop(source, indices.shape()), how),
                  self.shape())};
}

Exprs scatter_op(Node& node) { return scatter_elements(node, node.text("reduce")); }
Exprs scatter_add_op(Node& node) { return scatter_elements(node, "add"); }

// Each index stands for a whole layer. `updates` is a scalar, or has a layer for each.
Exprs scatter_layers(const Node& node, Expr updates, std::string_view how,
                     Negatives negatives = Negatives::Refused) {
  const Expr self = node.tensor("self"), x = with_an_axis(self);
  const int along = node.dim("dim", x.rank());
  const Expr layers =
      checked_positions(node, ravel(node.tensor("index")), x.size(along), negatives);
  const Shape shape = replaced(x.shape(), along, layers.size(0));
  updates = updates.rank() == 0 ? broadcast_to(updates, shape) : node.conform(updates, shape);
  return {
      reshape(scatter_combining(node, x, along, broadcast(layers, shape, {along}), updates, how),
              self.shape())};
}

Exprs index_add_op(Node& node) {
  const Expr source = widen(node.converted("source"));
  const Expr alpha = node.scalar("alpha", source.element(), 1);
  return scatter_layers(
      node, Expr::apply(total_for(ScalarOp::Multiply, source.element()), {source, alpha}), "add");
}

Exprs index_reduce_op(Node& node) {
  return scatter_layers(node, node.converted("source"), node.text("reduce"));
}

Exprs index_fill_op(Node& node) {
  return scatter_layers(node, node.converted("value"), "", Negatives::CountFromEnd);
}

Exprs put_op(Node& node) {
  const Expr self = node.tensor("self"), x = ravel(self);
  const Expr positions =
      checked_positions(node, ravel(node.tensor("index")), x.size(0), Negatives::CountFromEnd);
  const Expr updates = node.conform(ravel(node.converted("source")), positions.shape());
  return {reshape(
      scatter_combining(node, x, 0, positions, updates, node.flag("accumulate") ? "add" : ""),
      self.shape())};
}

// Equal bounds stand for those of the data. What lies outside them is not counted.
Exprs histc_op(Node& node) {
  const Expr x = ravel(widen(node.converted("self")));
  const Dim bins = node.size("bins", 100);
  node.require_at_most(1, bins, "has {1} bins");
  Expr low = node.scalar("min", x.element(), 0), high = node.scalar("max", x.element(), 0);
  if (node.real("min", 0) == node.real("max", 0) && x.size(0) != 0) {
    low = reduce(ScalarOp::Minimum, x, {0});
    high = reduce(ScalarOp::Maximum, x, {0});
  }
  const Expr margin = (low == high).to(x.element());
  low = low - margin;
  high = high + margin;
  node.require_in_call(
      (is_finite(low) & is_finite(high) & (low < high)) | (iota(node.builder, {}, x.size(0)) == 0),
      "has a range that is empty or not finite");
  const Expr bin = ((x - low) * number(x, bins) / (high - low)).to(kI64);
  const Expr counted = select((x >= low) & (x <= high), minimum(bin, number(bin, bins - 1)), -1);
  return {scatter_along(full(node.builder, {bins}, 0, kI64), 0, counted,
                        full(node.builder, x.shape(), 1, kI64), ScalarOp::Add)};
}

constexpr auto kScatterOps = std::to_array<OpDefinition>({
    {"scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_reduce.two", scatter_op,
     ByParts},
    {"scatter_add", scatter_add_op, ByParts},
    {"index_add", index_add_op, ByParts},
    {"index_copy index_reduce", index_reduce_op, ByParts},
    {"index_fill.int_Scalar index_fill.int_Tensor", index_fill_op, ByParts},
    {"put", put_op, ByParts},
    {"histc", histc_op},
});

}  // namespace

OpFamily scatter_ops() { return kScatterOps; }

}  // namespace tenon::aten
