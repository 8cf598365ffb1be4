// Puts a graph's nodes in an order in which they can be built, as tools often do not.
#pragma once

#include "import/onnx/syntax.h"

namespace tenon::onnx::syntax {

// Needs: the graphs within it are in order. Leaves: each node comes after those that make what it
// or its graphs use, and `captures` is filled. Nodes that are in order already keep their places.
// Of the initializers and Constants of one name, only the one that ONNX Runtime takes is left.
void put_in_order(Graph& graph);

}  // namespace tenon::onnx::syntax
