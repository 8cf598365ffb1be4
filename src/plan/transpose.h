// A copy that puts other axes last. Vectors are read along the operand's memory, transposed in
// registers, and written along the result's, where a map would gather their elements one by one.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

// Axes that count through neighbouring elements of a tensor.
struct DenseRun {
  Axes axes;     // outermost first
  Axes falling;  // those that run backward
  Dim length = 1;
};

struct TransposePlan {
  DenseRun read, written;
  Nest squares;  // over the domain, in which the first axis of each run counts its vectors
};

// `from` and `to` are a point's positions in the operand and the result. Gives nothing if a map
// would do as well.
std::optional<TransposePlan> plan_transpose(const Shape& domain, const Dim& from, const Dim& to,
                                            ElementType element, const Target& target,
                                            const Location& location);

}  // namespace tenon::plan
