#include "import/aten/ops/operands.h"

#include "import/common/indexing.h"

namespace tenon::aten {

Expr truth_of(const Node& node, Node::Name name) {
  if (!node.is_complex(name)) return node.scalar(name, kBool);
  const Complex z = node.complex(name);
  return z.re.to(kBool) | z.im.to(kBool);
}

ScalarOp total_for(ScalarOp op, ElementType element) {
  if (!element.is_bool()) return op;
  return op == ScalarOp::Add        ? ScalarOp::Maximum
         : op == ScalarOp::Multiply ? ScalarOp::Minimum
                                    : op;
}

Expr checked_positions(const Node& node, Expr indices, const Dim& size, Negatives negatives) {
  node.require(indices.element().is_integer(), "has {} as indices", type_name(indices));
  const bool wraps = negatives == Negatives::CountFromEnd;
  node.require_within_in_call(indices, wraps ? -size : 0, size,
                              "has the index {}, which is out of range for an axis of size {}");
  return wraps ? from_start(indices.to(kI64), size) : indices;
}

Expr element_positions(const Node& node, Expr indices, const Shape& whole, int along) {
  node.require(indices.rank() == whole.size(), "has indices of rank {} for a tensor of rank {}",
               indices.rank(), whole.size());
  for (const int a : other_axes(whole.size(), {along}))
    node.require_at_most(indices.size(a), whole[a], "has {0} indices along an axis of size {1}");
  return checked_positions(node, indices, whole[along], Negatives::Refused);
}

}  // namespace tenon::aten
