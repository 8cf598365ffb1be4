// Tensors as callers see them, where a complex number is one element.
#pragma once

#include <string>

#include "graph/graph.h"
#include "reference/positions.h"
#include "support/tensor.h"

namespace tenon::reference {

// "f32[2, 3]"
std::string describe(ElementType element, const Extents& extents);

// The inputs break only what the entry assumes, so another of its name may take them.
class BrokenAssumption : public Error {
 public:
  using Error::Error;
};

// Takes the sizes from the inputs. Throws Error if the entry does not accept them.
Sizes admit(const graph::Module& module, const graph::Entry& entry,
            const std::vector<Tensor>& inputs);

constexpr ElementType part_type(ElementType complex) { return complex == kComplex64 ? kF32 : kF64; }

// To and from the form that the graph uses, with a last axis of 2. A real tensor stays as it is.
Tensor to_parts(Tensor tensor);
Tensor from_parts(const Tensor& parts, ElementType element);

}  // namespace tenon::reference
