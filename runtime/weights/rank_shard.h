// The part of a sharded weight that one rank holds.
#pragma once

#include "runtime/weights/weight_source.h"

namespace tenon::runtime {

// As users supply it: with all of its shards.
TensorType whole_type_of(const schema::Weight& weight);

// Whether the sharding, if there is one, fits the weight's shape and this many ranks.
bool has_valid_sharding(const schema::Weight& weight, uint32_t ranks);

// Reads a block of the rank's shard from the whole tensor, and touches no other bytes.
Status read_shard(const WeightSource& whole, const schema::Weight& weight, int rank,
                  const Block& block, std::byte* into);

}  // namespace tenon::runtime
