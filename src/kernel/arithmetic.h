// Makes nodes from their operands: infers types and ranges, and folds indices into Dims.
#pragma once

#include "kernel/node.h"

namespace tenon::kernel {

// For the ops from Add to Select, apart from Bits.
Expr apply(Op op, Exprs operands);

// `node` again, with its type inferred from the operands that it now has.
Expr infer_again(const Node& node);

// A cast to a float that the user did not write, and that infer_again therefore drops.
Expr convert(const Expr& x, const Type& type);

// Whether x is not zero.
Expr truth(const Expr& x);

// Gives a float literal the type that it has on its own.
Expr settled(const Expr& x);

// A finite float as a fixed-point constant.
Expr exact_constant(double value);

// The integer with the bits of x.
Expr raw_bits(const Expr& x);

Expr power_of_two(int64_t exponent);

}  // namespace tenon::kernel
