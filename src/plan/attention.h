// Attention and its gradient, a few panels of queries at a time, whose scores stay in cache.
#pragma once

#include "plan/nest.h"
#include "plan/register_tiles.h"

namespace tenon::plan {

struct AttentionProblem {
  Shape heads;  // with the batch
  Dim queries, keys;
  Dim depth, width;  // of a key, and of a value
  ElementType accumulator;
  bool has_mask = false;
};

struct AttentionPlan {
  // With enough queries, each takes a lane. Both products are then register tiles on keys and
  // values as they lie.
  struct InLanes {
    int lanes;
    RegisterTile of_keys, of_features;
  };

  // A few queries with many keys, as when decoding, would be too few tasks. Each part of the
  // visible keys is then attended to alone, and the parts are merged by their largest logits and
  // their sums.
  struct SplitKeys {
    std::vector<Dim> conditions;  // on the sizes, each nonnegative
    int64_t part_length;
    Nest parts;    // over heads, queries and parts
    Nest queries;  // over heads and queries
  };
  enum Phase : uint8_t { Whole, FindVisibleKeys, AttendToParts, MergeParts };

  std::vector<Phase> steps = {Whole};
  std::optional<SplitKeys> split;
  Nest groups;                    // over heads, and groups of queries
  std::vector<InLanes> in_lanes;  // widest first; queries too few for the last go one by one
  int64_t values_at_once = 0;     // which stay in the first-level cache
  int lanes_along_sum = 0;        // for one query, where a sum's terms are neighbours
  int most_lanes_across = 0;      // and where they are not

  int phases() const { return static_cast<int>(steps.size()); }
};

AttentionPlan plan_attention(const AttentionProblem& problem, const Target& target);

struct AttentionGradientPlan {
  Nest heads;
  int64_t block = 0;  // of queries
  // For the products whose columns are a block of queries, the keys' depth and the values' width.
  RegisterTiles by_query, by_depth, by_width;
  int64_t key_step = 0;      // the rows that make whole tiles in each product
  int64_t keys_at_once = 0;  // which are the depth of the queries' gradient
};

AttentionGradientPlan plan_attention_gradient(const AttentionProblem& problem,
                                              const Target& target);

}  // namespace tenon::plan
