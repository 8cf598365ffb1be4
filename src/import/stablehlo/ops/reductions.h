// What reduce and reduce_window share.
#pragma once

#include "import/stablehlo/constraints/scalar_regions.h"

namespace tenon::stablehlo {

// An older form of these ops combines whole layers of the tensors: their dimensions are some of
// `available`. It is valid, but the specification has dropped it, and Tenon does not run it.
void refuse_combining_layers(const Op& op, const Shape& available);

// The operands are n tensors of one shape, n scalar initial values, and `extra` others.
class Reduction {
 public:
  explicit Reduction(const Op& op, size_t extra = 0);

  // In the types that the region works in.
  const Arrays& tensors() const { return tensors_; }
  const Arrays& initial() const { return initial_; }

  // Each takes tensors() or views of them. Sums of narrow floats accumulate in f32.
  Arrays reduce(const Arrays& tensors, const Axes& axes) const;
  Arrays scan(const Arrays& tensors, graph::Scan scan) const;

 private:
  Arrays accumulate(graph::OpKind kind, const Arrays& tensors, const Shape& shape) const;

  const Op& op_;
  Arrays tensors_;
  Combiner combiner_;
  Arrays initial_;
};

}  // namespace tenon::stablehlo
