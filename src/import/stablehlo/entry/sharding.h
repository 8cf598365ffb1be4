// Programs from shard_map. Outside its body, a tensor is either whole on every rank, or sharded and
// on its way into or out of a body. To compute with shards there would be automatic partitioning.
#pragma once

#include <optional>
#include <vector>

#include "import/stablehlo/op.h"
#include "import/stablehlo/program.h"

namespace tenon::stablehlo {

// For each argument: the shards that all of its uses take, or else those that it is declared with.
std::vector<std::optional<graph::Sharding>> argument_shardings(const Program& program,
                                                               const mlir::Operation& function);

// Gives every rank all of x.
Array make_whole(Array x);

}  // namespace tenon::stablehlo
