// Prints the IR from between the passes. tenon::emit is here.
#pragma once

#include "tenon/compiler.h"

namespace tenon {

// Throws Error if no program could be listed so. For an unknown pass, it lists those that there
// are.
void validate(const Listing& listing);

}  // namespace tenon
