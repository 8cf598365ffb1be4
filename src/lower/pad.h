// Reads a Pad without storing it. Away from the edges that costs one branch for each vector.
#pragma once

#include "lower/kernel.h"

namespace tenon::lower {

// An element is the operand's, and not the fill, if all of these are at least zero.
std::vector<Dim> inside_conditions(const Kernel& k, const graph::Op& pad, const Index& index);

Value padded_element(Kernel& k, const graph::Op& pad, const Index& index);

}  // namespace tenon::lower
