// A function of one byte is a Gather from a table, which kernels treat as elementwise work.
#pragma once

#include "graph/graph.h"

namespace tenon::graph {

inline constexpr int64_t kByteTableSize = 256;

// Whether the op turns each of a tensor's bytes into another, by a table that has them all.
inline bool is_byte_lookup(const Function& function, const Op& op) {
  if (!op.is<Gather>() || op.operands.size() != 2) return false;
  const Type &table = function.type(op.operands[0]), &bytes = function.type(op.operands[1]);
  return table.element.bits == 8 && table.shape == Shape{kByteTableSize} && bytes.element == kU8 &&
         bytes.rank() > 0;
}

}  // namespace tenon::graph
