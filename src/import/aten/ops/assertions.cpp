// The checks that a program makes of its own data.
#include <array>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Exprs assert_async_op(Node& node) {
  const Expr holds = truth_of(node, "self");
  node.require_equal(element_count(holds.shape()), 1, "tests {0} elements; expected {1}");
  node.require_in_call(
      reshape(holds, {}),
      fmt::format("fails: {}", node.text("assert_msg", "expected a nonzero value")));
  return {};
}

// Tracing has checked it, and a port accepts no other type or shape than was traced.
Exprs assert_metadata_op(Node&) { return {}; }

constexpr auto kAssertionOps = std::to_array<OpDefinition>({
    {"_assert_async _assert_async.msg", assert_async_op, WithComplex},
    {"_assert_tensor_metadata", assert_metadata_op},
});

}  // namespace

OpFamily assertion_ops() { return kAssertionOps; }

}  // namespace tenon::aten
