// An exported size may be 0, but attention is fused only where there is sure to be a key. So, as
// for ONNX, a call is refused if a softmax would have no elements along its axis.
#include <array>

#include "import/aten/exported/table.h"

namespace tenon::aten {
namespace {

Exprs with_full_rows(const Node& node, Node::Name operand, int64_t dim) {
  const Expr x = node.tensor(operand);
  const Dim length = x.rank() == 0 ? 1 : x.size(node.axis(dim, x.rank()));
  if (!length.is_constant() && !node.translator.symbols().is_measured(length))
    node.require_at_most(1, length, "works on rows of {1} elements; expected at least 1");
  return translate_as(node, node.syntax.op);
}

constexpr auto kSoftmaxOps = std::to_array<OpDefinition>({
    {"softmax.int _softmax _safe_softmax",
     [](Node& node) { return with_full_rows(node, "self", node.integer("dim")); }},
    {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu",
     [](Node& node) { return with_full_rows(node, "key", -2); }},
});

}  // namespace

OpFamily softmax_ops() { return kSoftmaxOps; }

}  // namespace tenon::aten
