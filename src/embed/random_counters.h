// Where `rng` starts in a graph, just as in a compiled module's context.
#pragma once

#include <map>
#include <optional>

#include "graph/graph.h"

namespace tenon {

// The values of the globals that `rng` counts in, by their numbers. Without a seed, they are new.
std::map<size_t, std::shared_ptr<const Tensor>> first_random_counts(const graph::Module& module,
                                                                    std::optional<uint64_t> seed);

}  // namespace tenon
