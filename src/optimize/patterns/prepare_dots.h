#pragma once

#include "graph/builder.h"

namespace tenon::optimize {

// Puts each Dot in the form that the matmul kernel does well, or takes it apart if there is none.
// Needs: Views are composed. Leaves: a weight is on the right, in its stored type; products too
// thin to fill a register tile are a multiplication and a Reduce.
void prepare_dots(graph::Module& module);

// Whether matrices of these sizes are too thin for a register tile, wherever they come from.
bool is_better_as_map(double rows, double columns, double depth);

// The same product, with its operands changed over.
graph::Value swap_operands(graph::Builder& builder, const graph::Op& dot);

}  // namespace tenon::optimize
