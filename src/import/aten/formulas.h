// PyTorch's formulas of sizes, in its two notations, as Dims. A condition becomes a Dim that is
// negative unless it holds. Both readers fail for a formula that no Dim equals.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "support/dim.h"

namespace tenon::aten {

// Gives the value of a name, or fails.
using LookUp = std::function<Dim(const std::string& name)>;

// FloorDiv(Add(Symbol('s0', positive=True, integer=True), Integer(1)), Integer(2))
Dim read_sympy(std::string_view text, const LookUp& look_up);

// (L['batch']['x'].size()[0] % 2) == 0, in which the name is "batch_x.shape[0]"
Dim read_guard(std::string_view text, const LookUp& look_up);

}  // namespace tenon::aten
