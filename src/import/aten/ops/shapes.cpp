// Ops that put the same elements in other places.
#include <array>

#include "import/aten/ops/table.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs same_op(Node& node) { return {node.tensor("self")}; }

Exprs reshape_op(Node& node) {
  const Expr x = node.tensor("self");
  node.require_equal(element_count(x.shape()), element_count(node.shape()),
                     "cannot reshape {0} elements into {1}");
  return {reshape(x, node.shape())};
}

Exprs permute_op(Node& node) {
  const Axes order = node.axes(node.integers("dims"), node.tensor("self").rank());
  return {transpose(node.tensor("self", static_cast<int>(order.size())), order)};
}

constexpr auto kShapeOps = std::to_array<OpDefinition>({
    {"alias detach", same_op, Views},
    {"clone _to_copy lift_fresh_copy", same_op, ByParts},
    {"view _unsafe_view squeeze squeeze.dim squeeze.dims unsqueeze", reshape_op, Views},
    {"permute", permute_op, Views},
});

}  // namespace

OpFamily shape_ops() { return kShapeOps; }

}  // namespace tenon::aten
