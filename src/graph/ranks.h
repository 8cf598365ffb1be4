// A program that runs as several processes, its ranks. All run one module, and learn which they are
// from a host function. Other host functions move tensors between them.
#pragma once

#include <span>
#include <string_view>

#include "graph/builder.h"

namespace tenon::graph {

// A collective's code and its lists of ranks grow with their number.
inline constexpr int64_t kMaxRanks = 4096;

// Lists of ranks, all of one length.
using RankGroups = std::vector<std::vector<int64_t>>;

// A ui32 scalar.
Value own_rank(Builder& builder, int64_t ranks);

// These two see only row-major bytes, so a result may have any shape of the right size. To reshape
// it afterwards would be a copy.
// The tensors of the caller's group, one after another in its order.
Value all_gather(Builder& builder, Value x, const RankGroups& groups, const Shape& shape);
// Piece i of x goes to member i of the group, and piece j of the result comes from member j.
Value all_to_all(Builder& builder, Value x, const RankGroups& groups, const Shape& shape);
// The sum of the group's tensors of f32 or f64, in its order. Only ranks that share memory offer
// it.
Value shared_sum(Builder& builder, Value x, const RankGroups& groups);
// The tensor of the group's first member. A rank that is in no group gets zeros.
Value broadcast_from_first(Builder& builder, Value x, const RankGroups& groups);
// Each pair is a source and a target. A rank that is no target gets zeros.
Value permute(Builder& builder, Value x, const RankGroups& pairs);

// A tensor may have more axes than its sharding, and those are not cut.
Shape shard_shape(Shape whole, const Sharding& sharding);
Value take_own_shard(Builder& builder, Value whole, const Sharding& sharding);
Value join_shards(Builder& builder, Value shard, const Sharding& sharding, const Shape& whole);

}  // namespace tenon::graph
