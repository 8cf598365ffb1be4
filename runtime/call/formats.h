// A kernel's integers may be narrower than the machine's integers that store them.
#pragma once

#include "runtime/call/plan.h"

namespace tenon::runtime {

// Fails if an element of the input is outside its port's format, such as 100 for an Int(5).
// Needs: the port has a format, and the data has the plan's size.
Status check_format(const Plan& plan, size_t input, const std::byte* data);

}  // namespace tenon::runtime
