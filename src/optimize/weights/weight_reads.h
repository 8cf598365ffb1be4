// How products read weights.
#pragma once

#include "graph/analysis.h"
#include "graph/rewrite.h"

namespace tenon::optimize {

// The place in a Dot's right operand that a microkernel is at. kLane is the column in the panel.
inline constexpr Symbol kProductBatch = {Symbol::Axis, 0};
inline constexpr Symbol kProductPanel = {Symbol::Axis, 1};
inline constexpr Symbol kProductStep = {Symbol::Axis, 2};

struct WeightRead {
  graph::WeightId id;
  Index index;     // into the weight, in terms of the symbols above
  Axes moved;      // the weight's axes along which a dynamic slice starts
  bool is_direct;  // no arithmetic lies between the weight and the product
  Facts facts;     // with the symbols' ranges

  // Whether the Dot's steps and lanes are the own ones of a weight of this type, in its panels.
  bool streams_through(const graph::Type& weight) const;
};

// The weights behind a Dot's right operand, from the largest down.
std::vector<WeightRead> find_weight_reads(const graph::Function& function, const graph::Op& dot,
                                          const graph::ValueMap<const graph::Op*>& definitions,
                                          Facts facts);

// The values that are a few elementwise ops on weights and constants alone, on their way to a Dot
// or a look-up. Such is a narrow weight times its scales.
graph::ValueMap<bool> find_decoded_weights(const graph::Function& function);

}  // namespace tenon::optimize
