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

// One way to build a node. If that is refused, nothing is left of it.
std::optional<Exprs> attempt(const Node& node, const std::function<Exprs()>& build);

}  // namespace tenon::onnx
