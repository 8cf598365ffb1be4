// A program whose ranks are threads of one process, as JAX's devices are.
//
// They share memory, so nothing has to be partitioned. The entry computes on whole tensors, with
// all cores, and launches the body of each shard_map as an entry of its own, on a thread for each
// rank. A sharded tensor crosses a port as a *stack*: its shards, joined along the first axis. Only
// a program that is nothing but shard_maps is called on each rank, with that rank's shards.
#pragma once

#include "import/stablehlo/entry/propagation.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {

// Who calls an entry, and how its arguments and results are cut.
struct Ports {
  Scope scope;
  PortShardings shardings;
};

Ports choose_ports(const Program& program, const mlir::Operation& function);
Ports unsharded_ports(const mlir::Operation& owner_of_region, Scope scope);

// What a port holds of a tensor: a stack in Scope::Whole, and otherwise one shard.
Shape held_shape(const Shape& whole, const Shards& shards, Scope scope);

Array stack_shards(const Array& whole, const Shards& shards);
Array unstack_shards(const Array& stack, const Shards& shards);

// A shard_map in Scope::Whole. The shardings leave out its tokens.
Arrays launch_body(Op& op, const PortShardings& shardings);

// Has the module's collectives call the plugin's functions, and not MPI's.
void exchange_through_memory(graph::Module& module);

}  // namespace tenon::stablehlo
