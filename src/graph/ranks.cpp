#include "graph/ranks.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/abi/abi.h"

namespace tenon::graph {
namespace {

// The groups cross as text: "0 1,2 3".
Value exchange(Builder& builder, std::string_view name, Value x, const RankGroups& groups,
               Shape shape) {
  const ElementType element = builder.element(x);
  if (element.bits % 8 > 1) fail({}, "ranks cannot exchange tensors of {}", to_string(element));
  std::string text;
  for (const auto& group : groups)
    text += fmt::format("{}{}", text.empty() ? "" : ",", fmt::join(group, " "));
  const CustomCall call = {.target = fmt::format("{}{}", abi::kCollectivePrefix, name),
                           .attributes = {std::move(text)}};
  return builder.append_one(call, {x}, {element, std::move(shape)});
}

Shape counts_of(const Sharding& sharding) {
  return {sharding.counts.begin(), sharding.counts.end()};
}

}  // namespace

Value own_rank(Builder& builder, int64_t ranks) {
  if (ranks == 1) return builder.splat(Scalar{kU32});
  return builder.append_one(CustomCall{.target = abi::kRankFunction, .attributes = {ranks}}, {},
                            {kU32});
}

Value all_gather(Builder& builder, Value x, const RankGroups& groups, const Shape& shape) {
  if (groups[0].size() == 1) return builder.reshape(x, shape);
  return exchange(builder, "all_gather", x, groups, shape);
}

Value all_to_all(Builder& builder, Value x, const RankGroups& groups, const Shape& shape) {
  if (groups[0].size() == 1) return builder.reshape(x, shape);
  return exchange(builder, "all_to_all", x, groups, shape);
}

Value shared_sum(Builder& builder, Value x, const RankGroups& groups) {
  return exchange(builder, "sum", x, groups, builder.shape(x));
}

Value broadcast_from_first(Builder& builder, Value x, const RankGroups& groups) {
  return exchange(builder, "broadcast", x, groups, builder.shape(x));
}

Value permute(Builder& builder, Value x, const RankGroups& pairs) {
  return exchange(builder, "permute", x, pairs, builder.shape(x));
}

Shape shard_shape(Shape whole, const Sharding& sharding) {
  for (size_t i = 0; i < sharding.counts.size(); ++i)
    whole[i] = floor_div(whole[i], sharding.counts[i]);
  return whole;
}

Value take_own_shard(Builder& builder, Value whole, const Sharding& sharding) {
  const Shape shape = shard_shape(builder.shape(whole), sharding);
  const int64_t ranks = std::ssize(sharding.shard_of_rank);
  const Value rank = own_rank(builder, ranks);
  Values starts(shape.size(), builder.splat(Scalar{kI64}));
  for (size_t i = 0; i < sharding.counts.size(); ++i) {
    if (sharding.counts[i] == 1) continue;
    Tensor positions(kI64, {ranks});
    for (int64_t k = 0; k < ranks; ++k) {
      const Index position = delinearize(sharding.shard_of_rank[k], counts_of(sharding));
      positions.set(k, Scalar::from_int(kI64, position[i].offset()));
    }
    const Value own = builder.dynamic_slice(builder.constant(std::move(positions)), {rank}, {1});
    starts[i] = builder.compute(ScalarOp::Multiply,
                                {builder.reshape(own, {}), builder.iota(kI64, {}, shape[i])});
  }
  return builder.dynamic_slice(whole, starts, shape);
}

Value join_shards(Builder& builder, Value shard, const Sharding& sharding, const Shape& whole) {
  // Group k has the kth of the ranks that hold each shard.
  const Shape counts = counts_of(sharding);
  const size_t shard_count = element_count(counts).offset();
  RankGroups groups(sharding.shard_of_rank.size() / shard_count, std::vector<int64_t>(shard_count));
  std::vector<size_t> holders(shard_count);
  for (int64_t rank = 0; rank < std::ssize(sharding.shard_of_rank); ++rank) {
    const int64_t number = sharding.shard_of_rank[rank];
    groups[holders[number]++][number] = rank;
  }
  const Shape shape = builder.shape(shard);
  IndexMap within = identity_map(whole.size());
  Index position(counts.size(), 0);
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 1) continue;
    position[i] = floor_div(axis(i), max(shape[i], 1));
    within[i] = mod(axis(i), max(shape[i], 1));
  }
  const Value stack = all_gather(builder, shard, groups, join({element_count(counts)}, shape));
  return builder.view(stack, whole, join({linearize(position, counts)}, within));
}

}  // namespace tenon::graph
