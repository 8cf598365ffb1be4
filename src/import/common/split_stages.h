#pragma once

#include "import/common/stages.h"

namespace tenon::importing {

// Appends a function and an entry for each stage. An op runs in the first stage that needs it, and
// an Assert in the stage in which it was built.
// Needs: `graph` has all of its stages, and the checks of each scope.
void split_stages(graph::Entry whole, graph::Function function, StageGraph graph,
                  graph::Module& module);

}  // namespace tenon::importing
