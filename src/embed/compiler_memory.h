// A process that compiles and then runs should not hold the compiler beside the weights.
#pragma once

namespace tenon {

// Gives the heap that it has freed, and the pages of its code, back to the system.
void shed_compiler_memory();

}  // namespace tenon
