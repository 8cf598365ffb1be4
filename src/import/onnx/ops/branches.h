// What If shares with the loops.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// The condition as a scalar.
Expr truth(const Node& node, Expr x);
std::optional<bool> known_truth(const Node& node, Expr condition);

bool has_sequence(const Node& node, const Exprs& values);
// With those of the graphs within.
size_t count_nodes(const syntax::Graph& graph);

// Assumes that a condition, of one element, is as in the example, or else as is likelier.
bool assume_truth(const Node& node, Expr condition, bool likelier, std::string_view otherwise);
// For a node whose ranks depend on whether `dim >= 0`. If that may change from one step of a loop
// to the next, the rest of the step is built both ways, and this does not return.
void branch_if_wavering(const Node& node, const Dim& dim);

// One way to build a node. If that is refused, nothing is left of it.
std::optional<Exprs> attempt(const Node& node, const std::function<Exprs()>& build);

}  // namespace tenon::onnx
