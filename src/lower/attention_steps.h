// What the ways of attending share: the operands, the visible keys, the softmax and the result.
#pragma once

#include <cstddef>
#include <functional>

#include "graph/graph.h"
#include "loops/loops.h"
#include "lower/attention_mask.h"
#include "lower/fold.h"
#include "lower/kernel.h"
#include "lower/nest.h"
#include "plan/attention.h"

namespace tenon::lower {

class AttentionSteps {
 public:
  AttentionSteps(Kernel& k, const graph::Op& op);

  const plan::AttentionPlan& attention_plan() const { return plan_; }

 protected:
  struct KeyRange {
    Dim first, count;
  };

  struct Weights {
    Value largest_logit, sum;
  };

  // How a group of queries and its keys are spread over lanes.
  struct Spread {
    using Body = std::function<void(const Dim& query, const Dim& key, const Address& score)>;

    bool lane_per_query;
    int lanes;
    Dim first_query;
    loops::BufferId scores;  // by key, counted from the first that is visible

    void for_each_key(Kernel& k, const KeyRange& keys, const Body& body) const;
    Value per_query(Fold& fold) const {
      return lane_per_query ? fold.per_lane() : fold.across_lanes();
    }
  };

  Dim size(size_t operand, int from_end) const {
    return *(k_.type_of(op_.operands[operand]).shape.end() - from_end);
  }
  Index at(const Dim& row, const Dim& column) const { return join(batch_, {row, column}); }
  Address address(size_t operand, const Dim& row, const Dim& column) {
    return k_.address(op_.operands[operand], at(row, column));
  }
  Value read(size_t operand, const Dim& row, const Dim& column) {
    return k_.convert(k_.element(op_.operands[operand], at(row, column)), accumulator_);
  }
  Value number(double value) { return k_.constant(Scalar::from_double(accumulator_, value)); }

  bool has_dense_rows(size_t operand);

  // 1 for the sizes at which the keys are split, and otherwise 0.
  Dim is_split() const;
  // The kernel has no tasks where `holds` is 0.
  void run_tasks_if(const Dim& holds, const plan::Nest& nest, const PointBody& body);

  // A query that sees nothing weighs all keys alike, so then none is left out.
  KeyRange visible_keys(const Spread& spread);
  // Turns the scores into weights that are not yet divided by their sum. A part whose keys are all
  // hidden has weights of 0, since another part may have some that are not.
  Weights softmax(const Spread& spread, const KeyRange& keys, bool is_part = false);

  // One query, whose keys take the lanes.
  Spread alone(const Dim& query, const Dim& most_keys);
  // Of such a query. Leaves in `outputs` the values' weighted sum.
  Weights weigh_values(const Spread& spread, const KeyRange& keys, loops::BufferId outputs,
                       bool is_part);

  Value inverse(Value sum) { return k_.compute(ScalarOp::Divide, {number(1), sum}); }
  Value scaled(Value output, Value scale);
  // Hands a query's outputs to the rest of the fusion.
  void finish(const Dim& query, const std::function<Value(const Dim& feature)>& output);

  Kernel& k_;
  const graph::Op& op_;
  const graph::Block& logits_;
  ElementType accumulator_;
  AttentionMask mask_;
  Dim queries_, depth_, keys_, width_;
  plan::AttentionPlan plan_;
  Index batch_;  // the head that is being attended to

 private:
  bool is_stored(size_t operand) const;
  // Sums `term` over its second index into `sums`, with lanes along whichever index is dense.
  void multiply_vector(loops::BufferId sums, const Dim& count, const Dim& depth,
                       bool depth_is_dense,
                       const std::function<Value(const Dim&, const Dim&)>& term);
};

}  // namespace tenon::lower
