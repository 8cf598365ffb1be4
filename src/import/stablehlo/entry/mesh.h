// Reads Shardy's meshes, and the shardings and groups of ranks that are named by their axes.
#pragma once

#include <optional>
#include <vector>

#include "graph/ranks.h"
#include "import/stablehlo/program.h"

namespace tenon::stablehlo {

using Shards = std::optional<graph::Sharding>;  // none if every rank has the whole

int64_t shard_count(const graph::Sharding& sharding);

Shards read_sharding(const Program& program, const mlir::Attribute& sharding,
                     const mlir::Type& type, const mlir::Operation& user);

// The same for a tensor that a rank holds, which therefore cannot be a sum that is yet to be taken.
Shards read_held_sharding(const Program& program, const mlir::Attribute& sharding,
                          const mlir::Type& type, const mlir::Operation& user);

// Whether the sharding lets the compiler cut this dimension.
bool is_open(const mlir::Attribute& sharding, size_t dimension);

// How the manual axes of a shard_map cut each of its operands, and each of its results.
std::vector<Shards> operand_shardings(const Program& program, const mlir::Operation& shard_map);
std::vector<Shards> result_shardings(const Program& program, const mlir::Operation& shard_map);

// The first axis of several devices that a shard_map leaves to the compiler.
std::optional<std::string> automatic_axis(const Program& program, const mlir::Operation& shard_map);

// The groups of a #stablehlo.replica_group_mesh_axes: devices that differ only along its axes.
graph::RankGroups groups_along_axes(const Program& program, const mlir::Attribute& groups,
                                    const mlir::Operation& user);

}  // namespace tenon::stablehlo
