// Transposing in registers, for kernels that copy an operand into scratch the other way round.
#pragma once

#include "lower/kernel.h"

namespace tenon::lower {

// Each odd run of so many lanes in `a` changes places with the even run before it in `b`.
void trade_runs(Kernel& k, Value& a, Value& b, int run);

// Of as many vectors as each has lanes.
void transpose_vectors(Kernel& k, Values& rows);

// Of a square, whose side is a power of two, or of its top left. `read` is asked for a row and a
// lane, and `write` is given a column, a lane and that column's vector.
void transpose_square(Kernel& k, const std::function<Value(const Dim&, const Dim&)>& read,
                      const std::function<void(const Dim&, const Dim&, Value)>& write,
                      const Dim& height = graph::kPanelWidth, const Dim& width = graph::kPanelWidth,
                      int side = graph::kPanelWidth);

}  // namespace tenon::lower
