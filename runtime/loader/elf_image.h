// The embedded loader. It needs no file and no dynamic linker, because an image has no relocations.
#pragma once

#include "runtime/os/mapping.h"

namespace tenon::runtime {

// Checks that this is a shared object for this machine, and gives the end of its addresses.
Status measure_elf_image(std::span<const std::byte> image, uint64_t& end);

// Leaves `memory` executable and not writable, with virtual address 0 at its start.
Status load_elf_image(std::span<const std::byte> image, Mapping& memory);

}  // namespace tenon::runtime
