// Steps that carry a state, and each give a layer of some tensors: what Loop and Scan are.
#pragma once

#include "import/common/control_flow.h"
#include "import/onnx/node.h"

namespace tenon::onnx {

struct Recurrence {
  Expr limit;     // of steps, an i64 scalar
  Exprs initial;  // the first is a Bool scalar: whether to take a step
  size_t layer_count;
  Step step;                // gives the next state, and then the layers
  size_t node_count;        // of a step
  bool are_stacked = true;  // or else the layers are given as sequences
  bool is_peeled = false;   // its first step has been taken
};

// Gives the last state without its first tensor, and then the layers, along a first axis.
//
// It is one While if each step keeps its shapes, measures nothing and only appends to sequences.
// Otherwise a few steps are written out, and more run in stages.
Exprs run(const Node& node, const Recurrence& recurrence);

// Takes a Bool scalar to be true in every step of the While that is being built. A call in which it
// is not gets a specialization, where the loop runs in stages.
void hope(const Node& node, Expr holds);

}  // namespace tenon::onnx
