// Calls a program on the buffers of its devices.
#pragma once

#include <span>

#include "pjrt/program.h"

namespace tenon::pjrt {

// Each list is by rank, and then by port. Donates the arguments that the program asks for, apart
// from those at the positions `kept`.
void execute(Program& program, std::span<Device* const> devices, Buffer* const* const* arguments,
             std::span<const int64_t> kept, Buffer** const* results);

}  // namespace tenon::pjrt
