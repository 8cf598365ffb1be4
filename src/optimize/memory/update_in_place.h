#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Makes it safe for each op that overwrites an operand to do so. A Copy is inserted only where
// reordering cannot achieve that.
// Needs: fusion is done. Leaves: an overwritten value belongs to its block, and every read of it
// comes before the write.
void update_in_place(graph::Module& module);

// The operand whose buffer a result takes.
std::optional<size_t> overwritten_operand(const graph::Op& op, size_t result);

// Appends a Copy of `value`, which is row-major whatever the original's layout.
graph::Value append_copy(graph::Function& function, std::vector<graph::Op>& ops, graph::Value value,
                         const Location& location);

}  // namespace tenon::optimize
