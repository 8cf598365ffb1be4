#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

struct ConvolutionOptions {
  bool makes_weights;  // a fixed kernel may be stored in another order
  bool uses_winograd;
  bool allows_large_tiles = false;  // whose results depend on inputs outside their windows
};

// Gives each convolution the form that its kernel family wants, with the channels last, and keeps
// them last through the ops between convolutions.
// Needs: Views are composed. Leaves: a Copy of each kernel that is to be stored anew.
void arrange_convolutions(graph::Module& module, const ConvolutionOptions& options);

}  // namespace tenon::optimize
