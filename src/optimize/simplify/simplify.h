#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

// Rewrites ops into cheaper ones with exactly the same results. Without `fold_constants`, all
// arithmetic is left for the generated code.
// Needs: nothing is fused. Leaves: no View of a View or an Iota, unless the map would be too large;
// every uniform constant a splat; no Case with arguments; no While that carries an invariant; no
// equal or dead ops.
void simplify(graph::Module& module, bool fold_constants);

}  // namespace tenon::optimize
