// Programs from shard_map. Outside its body, a tensor is either whole on every rank, or sharded and
// on its way into or out of a body. To compute with shards there would be automatic partitioning.
// Ranks that share memory need none: see devices.h.
#pragma once

#include "import/stablehlo/entry/mesh.h"
#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

// For each argument: the shards that all of its uses take, or else those that it is declared with.
std::vector<Shards> argument_shardings(const Program& program, const mlir::Operation& function);

// Gives each rank the shard that is wanted, or all of x.
Array redistribute(Array x, const Shards& wanted);

}  // namespace tenon::stablehlo
