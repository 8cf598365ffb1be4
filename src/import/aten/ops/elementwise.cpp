// Ops that treat each element on its own.
#include <array>

#include "import/aten/ops/table.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs add_op(Node& node) {
  const Expr other = node.operand("other");
  return {node.operand("self") +
          (node.has("alpha") ? other * node.scalar("alpha", node.math_type()) : other)};
}

Exprs relu_op(Node& node) { return {maximum(node.operand("self"), 0)}; }

constexpr auto kElementwiseOps = std::to_array<OpDefinition>({
    {"add.Tensor add.Scalar", add_op, ByParts},
    {"relu", relu_op},
});

}  // namespace

OpFamily elementwise_ops() { return kElementwiseOps; }

}  // namespace tenon::aten
