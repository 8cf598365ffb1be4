// Running totals, held in variables.
//
// A total has lanes. Either each lane is a total of its own, and `per_lane` reads them all; or the
// lanes share the elements of one total, which `across_lanes` puts together.
#pragma once

#include "lower/kernel.h"

namespace tenon::lower {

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

  // Whether lanes may share a total. A combiner is known to be associative, but no more.
  static bool can_share_lanes(const Kernel& k, const graph::Op& reduce);

  // Takes in the operands' elements at `index`.
  void add(const Index& index);
  Values per_lane();
  Values across_lanes();

 private:
  Values with_initial_value(Value total);

  Kernel& k_;
  const graph::Op& op_;
  std::optional<Fold> fold_;
  std::vector<loops::Variable> variables_;
};

}  // namespace tenon::lower
