// Attention for a few queries with many keys, which are split into parts for the threads.
#pragma once

#include "loops/loops.h"
#include "lower/attention_steps.h"
#include "plan/attention.h"

namespace tenon::lower {

class AttentionInParts : AttentionSteps {
 public:
  // Needs: the plan splits the keys. Declares the temporaries, which every phase must do.
  explicit AttentionInParts(const AttentionSteps& steps);

  // Of any phase but Whole.
  void generate(plan::AttentionPlan::Phase phase);

 private:
  void store_range(const Index& query);
  KeyRange load_range(const Index& query);
  void attend_to_part(const Index& part, const KeyRange& visible);
  void merge_parts(const Index& query, const KeyRange& visible);

  loops::BufferId ranges_;  // for each head and query: its first visible key, and their count
  loops::BufferId largest_logits_, sums_, outputs_;  // for each head, query and part
};

}  // namespace tenon::lower
