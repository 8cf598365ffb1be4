// Reads a Pad or a Concatenate without storing it. Away from the edges that costs one branch for
// each vector.
#pragma once

#include "lower/kernel.h"

namespace tenon::lower {

// Conditions, the same in every lane, under which all lanes meet theirs; if there are any.
std::optional<std::vector<Dim>> for_all_lanes(const Kernel& k, const std::vector<Dim>& conditions);

// An element is the operand's, and not the fill, if all of these are at least zero.
std::vector<Dim> inside_conditions(const Kernel& k, const graph::Op& pad, const Index& index);

Value padded_element(Kernel& k, const graph::Op& pad, const Index& index);
Value concatenated_element(Kernel& k, const graph::Op& concatenate, const Index& index);

}  // namespace tenon::lower
