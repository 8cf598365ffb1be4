// What several families of ops do with their operands.
#pragma once

#include "import/aten/node.h"

namespace tenon::aten {

inline Exprs parts_of(Expr x) { return {x}; }
inline Exprs parts_of(Complex z) { return z.parts(); }

// A literal of the kind of x, for a formula that serves both real and complex numbers.
inline Expr literal_like(Expr x, double value) { return x.like(value); }
inline Complex literal_like(Complex z, double value) { return {z.re.like(value), z.re.like(0)}; }

// Applies a formula to the named operands, which it gets as complex numbers if any is one.
Exprs real_or_complex(const Node& node, auto formula, auto... names) {
  if ((node.is_complex(names) || ...)) return parts_of(formula(node.complex_operand(names)...));
  return parts_of(formula(node.operand(names)...));
}

// The type in which eager compares two operands, or their parts.
ElementType common_type_of(const Node& node, Node::Name first, Node::Name second);

// Rounded once, as eager's is: the gradient of a norm finds its element by testing for equality.
Expr modulus(Complex z);

// Whether each element is other than zero.
Expr truth_of(const Node& node, Node::Name name);

// PyTorch lets a scalar stand for a vector of one element, where an op names an axis.
inline Expr with_an_axis(Expr x) { return x.rank() == 0 ? insert_axis(x, 0) : x; }

// The op that totals elements of this type. On Bools, a sum is `or` and a product is `and`.
ScalarOp total_for(ScalarOp op, ElementType element);

// Indices into an axis, as positions. One that is out of range ends the call.
enum class Negatives : uint8_t { Refused, CountFromEnd };
Expr checked_positions(const Node& node, Expr indices, const Dim& size, Negatives negatives);
// Those of gather and scatter, which have an index for each element that moves.
Expr element_positions(const Node& node, Expr indices, const Shape& whole, int along);

// Each position of a vector of i64 counts, that many times. They have to add up to `total`.
Expr repeat_positions(const Node& node, Expr counts, const Dim& total);

}  // namespace tenon::aten
