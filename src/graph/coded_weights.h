// Weights that are stored as narrow integers and multiplied as (code - zero) * scale, where each
// group of steps along the product's depth has one zero and one scale. This finds that structure.
#pragma once

#include <optional>

#include "graph/binding_times.h"

namespace tenon::graph {

struct CodedWeight {
  // Where an element of the right operand takes something from. The map is of its batch, its column
  // and its step in depth.
  struct Part {
    Value tensor;
    IndexMap source;
  };

  ElementType codes;  // a byte, or unsigned fields of one, from its lowest bits up
  Part bytes, scale;
  std::optional<Part> zero;  // unless it is this whole number:
  int constant_zero = 0;
  Shape matrix;  // the batches, the columns and the depth

  int codes_in_byte() const { return 8 / codes.bits; }
  // Whether, were the bytes of this type, a panel's lanes would be its columns and run along its
  // depth.
  bool streams_through(const Type& stored) const;
};

// Of a Dot in f32 whose depth is whole groups.
std::optional<CodedWeight> find_coded_weight(const Function& function, const Op& dot,
                                             const Definitions& definition);

}  // namespace tenon::graph
