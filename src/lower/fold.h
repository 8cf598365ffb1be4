// Running totals, held in variables.
//
// A total has lanes. Either each lane is a total of its own, and `per_lane` reads them all; or the
// lanes share the elements of one total, which `across_lanes` puts together.
#pragma once

#include <deque>

#include "lower/kernel.h"

namespace tenon::lower {

// What changes no number under a commutative operation.
Scalar identity_of(ScalarOp op, ElementType type);

// If all that a combiner does is one commutative operation for each result: those.
std::optional<std::vector<ScalarOp>> commutative_operations(const graph::Block& combiner);

// Whether a Scan or a Scatter has one result, whose elements can serve as partial totals.
bool has_mergeable_result(const Kernel& k, const graph::Op& op);

// The total under an operation that may be applied in any order.
class Fold {
 public:
  // `steps` is the number of calls to `add` at run time. A long float sum is taken in blocks, so
  // that its error does not grow with its length.
  Fold(Kernel& k, ScalarOp op, ElementType element, int lanes, const Dim& steps = 1);

  void add(Value x);
  // Of a sum, with one rounding.
  void add_product(Value a, Value b);
  // These are in the accumulator's type.
  Value per_lane();
  Value across_lanes();

 private:
  struct Blocks {
    loops::Variable total, count;
  };

  Value as_kept(Value x);
  Value as_number(Value kept);
  void advance_to(Value partial);
  Value kept_per_lane();

  Kernel& k_;
  ScalarOp op_;
  Scalar identity_;
  bool has_keys_;
  loops::Variable partial_;
  std::optional<Blocks> blocks_;
};

// The totals of a Reduce or a Scan, under its own combiner.
class Totals {
 public:
  Totals(Kernel& k, const graph::Op& op, int lanes, const Dim& steps);

  // Whether lanes, or parts, may share a total. A combiner is known to be associative, but no more.
  static bool can_share_lanes(const Kernel& k, const graph::Op& reduce);
  static ElementType partial_type(const Kernel& k, const graph::Op& op, size_t number);

  // Takes in the operands' elements at `index`.
  void add(const Index& index);
  // Takes in partial totals.
  void merge(const Values& partials);

  // Partial totals.
  Values per_lane();
  Values across_lanes();
  // The op's results, from the partial totals of all its elements.
  Values finish(Values partials);

 private:
  Kernel& k_;
  const graph::Op& op_;
  std::vector<ScalarOp> operations_;
  std::deque<Fold> folds_;                  // one for each of those
  std::vector<loops::Variable> variables_;  // or else these
};

}  // namespace tenon::lower
