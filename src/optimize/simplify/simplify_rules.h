// The rules of the simplifier, a family to a file. Each declines the ops that are not its own.
#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

graph::Replacement simplify_movement(graph::Rewriter& r, const graph::Op& op, Facts& facts);
graph::Replacement simplify_arithmetic(graph::Rewriter& r, const graph::Op& op, Facts& facts);
graph::Replacement simplify_control(graph::Rewriter& r, graph::Op& op);
// All of them, and the folding of constants.
graph::Replacement simplify_op(graph::Rewriter& r, graph::Op& op, Facts& facts);

// Whether an Iota's value stays within its type, so that it is the number that it stands for.
bool never_wraps(const graph::Type& type, const graph::Iota& iota, Facts& facts);

}  // namespace tenon::optimize
