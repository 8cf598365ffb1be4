#include "import/aten/ops/operands.h"

#include <algorithm>

#include "import/common/indexing.h"
#include "import/common/sorting.h"

namespace tenon::aten {
namespace {

// What an operand brings to type promotion. A complex one counts as its parts.
struct Promotable {
  Promotable(const Node& node, Node::Name name) {
    using enum syntax::Argument::Kind;
    const auto kind = node.argument(name).kind;
    if (kind == Tensor) {
      element = part_type(node.declared(name).element);
      priority = node.declared(name).shape.empty() ? 1 : 2;
    } else if (kind == Integer || kind == SymInt) {
      element = kI64;
    } else if (kind == Bool || kind == SymBool) {
      element = kBool;
    }
  }

  int category() const { return element.is_float() ? 2 : element.is_integer() ? 1 : 0; }

  ElementType element = kF32;
  int priority = 0;  // a number yields to a tensor, and a tensor without axes to one with them
};

}  // namespace

ElementType common_type_of(const Node& node, Node::Name first, Node::Name second) {
  const Promotable a(node, first), b(node, second);
  if (a.category() != b.category()) return (a.category() > b.category() ? a : b).element;
  if (a.priority != b.priority) return (a.priority > b.priority ? a : b).element;
  const auto [narrow, wide] =
      std::minmax(a.element, b.element, [](auto x, auto y) { return x.bits < y.bits; });
  if (narrow == wide) return wide;
  if (wide.is_float()) return narrow.bits < wide.bits ? wide : kF32;
  if (narrow.kind == wide.kind || (wide.is_signed() && narrow.bits < wide.bits)) return wide;
  return signed_integer(std::min(2 * wide.bits, 64));
}

Expr modulus(Complex z) { return hypot(z.re.to(kF64), z.im.to(kF64)).to(z.re.element()); }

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

Expr repeat_positions(const Node& node, Expr counts, const Dim& total) {
  node.require_within_in_call(counts, 0, total + 1,
                              "has the count {}; expected at least 0 and below {}");
  const Expr sum = reduce(ScalarOp::Add, counts, {0}), wanted = iota(node.builder, {}, total);
  node.require_in_call(sum == wanted, "makes {} elements, but its output_size is {}",
                       {sum, wanted});
  return search_sorted(running_total(ScalarOp::Add, counts, 0),
                       iota(node.builder, {total}, axis(0)), Side::Right);
}

}  // namespace tenon::aten
