// The Size symbols that ops mention, in their attributes and in the shapes that they make.
#pragma once

#include <functional>
#include <set>

#include "graph/graph.h"

namespace tenon::graph {

// Of the op and its regions.
std::set<Symbol> sizes_in(const Function& function, const Op& op);

// Changes every Dim of a function that has no Fusion.
void change_dims(Function& function, const std::function<Dim(const Dim&)>& change);

}  // namespace tenon::graph
