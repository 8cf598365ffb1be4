// The windows of a convolution, as the Dot that multiplies them sees them.
#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

// How far a step along each axis moves in the tensor behind a View. 0 if that is not known.
std::vector<double> strides_of(const graph::Rewriter& r, graph::Value value);
// The axis along which a tensor's elements are neighbours in memory, if there is just one.
std::optional<int> dense_axis(const graph::Rewriter& r, graph::Value value);

// Puts the contraction in the order of one operand's memory, so that it reads long segments.
// `summed` and `strides` are that operand's.
graph::Dot by_falling_stride(const graph::Dot& dot, const Axes& summed,
                             const std::vector<double>& strides);

// The left operand of a Dot, which is a View.
struct Patches {
  Patches(const graph::Rewriter& r, const graph::Op& dot);

  // Two of its axes that both move along one axis of the image. The Dot sums over the second.
  struct Slide {
    int place, tap, along;
    Dim stride, dilation;
  };

  graph::Value image;
  IndexMap source;
  Shape shape;
  graph::Dot axes;
  std::vector<Slide> slides;  // in the order of the image's axes
  Axes places, taps;          // of the slides

  Axes free_axes() const;
  // The right operand's axis that goes with one that is summed over.
  int partner_of(int contracted) const;
};

// A copy whose axes lie in this order.
graph::Value stored_as(graph::Builder& builder, graph::Value x, const Axes& order);
// The same tensor, read from a copy that a product streams through: a panel of the last `outer`
// axis at a time, all along the `depth`. Those are all of its axes.
graph::Value in_panels(graph::Builder& builder, graph::Value x, const Axes& outer,
                       const Axes& depth);
// Puts the axes of x, which stand for these `labels`, in the order of the labels.
graph::Value sorted_by(graph::Builder& builder, graph::Value x, const Axes& labels);

}  // namespace tenon::optimize
