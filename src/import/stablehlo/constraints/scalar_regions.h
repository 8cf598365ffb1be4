// The regions that say how to combine or compare single elements.
#pragma once

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

// The op's own region, or the body of the function that a custom call names.
const mlir::Region& computation(const Op& op, size_t number = 0);

// Requires a region from scalars of the `parameters` types to scalars of the `results` types, and
// translates it with its calls inlined. The block's parameters are the parts of those scalars.
graph::Block scalar_region(const Op& op, const mlir::Region& region,
                           const std::vector<Element>& parameters,
                           const std::vector<Element>& results);

// Builds the block's ops again where the builder stands, on tensors of one shape.
Exprs apply_elementwise(const Op& op, const graph::Block& block, const Exprs& arguments);

// A region from (n accumulators, n elements) to n accumulators. It may work in wider types than
// those of the tensors that it combines.
struct Combiner {
  Combiner(const Op& op, const mlir::Region& region, const Arrays& tensors);

  // Converts n arrays to the region's types.
  Arrays promote(const Op& op, Arrays arrays) const;

  // The scalar that starts the combining of the region's `number`th tensor, in the region's type.
  Array initial_value(const Op& op, const Array& given, const Array& tensor, size_t number) const;

  // Whether the region is this one op, of its two parameters.
  bool is(ScalarOp op) const;

  std::vector<Element> elements;
  graph::Block block;
};

std::vector<Element> elements_of(const Arrays& arrays);

}  // namespace tenon::stablehlo
