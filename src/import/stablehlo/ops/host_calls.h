// Hands arrays of any type to a host function that only moves their bytes.
#pragma once

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

// An element that is narrower than a byte, as the low bits of one; and the reverse.
Expr to_bytes(Expr x);
Expr from_bytes(Expr bytes, ElementType element);

// The op's results, as arrays with static shapes and no parts.
Arrays declared_arrays(const Op& op);

// Gives arrays like the `models`. With side effects, the call keeps its place among such calls.
Arrays call_host(const Op& op, graph::CustomCall call, const Arrays& operands,
                 const Arrays& models);

}  // namespace tenon::stablehlo
