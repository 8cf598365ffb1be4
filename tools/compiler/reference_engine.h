// The reference evaluator as an engine.
#pragma once

#include "graph/graph.h"
#include "tenon/runtime.h"
#include "tools/runner/engine.h"

namespace tenon::tools {

// `weights` may be null if the module takes none.
std::unique_ptr<Engine> make_reference_engine(graph::Module module, std::optional<uint64_t> seed,
                                              const tenon_weights* weights = nullptr);

std::vector<Signature> signatures_of(const std::vector<graph::Entry>& entries);

// The evaluator has no plan to check. From here on, an allocation throws if it would take the
// process past `limit`, or past what the machine has if that is 0.
void limit_heap(uint64_t limit);

}  // namespace tenon::tools
