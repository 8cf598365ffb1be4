// Cuts an expression of weights and constants out of a function.
#pragma once

#include "graph/analysis.h"

namespace tenon::optimize {

struct Extracted {
  graph::Derivation derivation;  // has only elementwise ops, Views and Pads
  // Axis k of the expression is axis order[k] of the derivation's result, whose axes run through
  // the largest source in the order of its memory.
  Axes order;
};

Extracted extract_derivation(const graph::Function& function, graph::Value root,
                             const graph::ValueMap<const graph::Op*>& definitions);

}  // namespace tenon::optimize
