// Runs portable code. It needs no executable memory, and allocates nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/abi/abi.h"

namespace tenon::runtime::portable {

// How many of each the module has.
struct Limits {
  size_t buffers, sizes, imports, failures;
};

// The one answer of `validate` that says nothing against the code.
inline constexpr char kNoMemoryToValidate[] = "there is no memory to check it";

// Returns null, or what is wrong. In valid code, control stays on instructions, launches never
// recurse, and each operand lies in its frame or table. The addresses that the code computes are
// trusted, as those of native code are: the compiler proved them.
const char* validate(std::span<const std::byte> code, std::span<const uint64_t> entry_addresses,
                     const Limits& limits);

// What each worker's scratch must hold before the function's own buffers. The code may be invalid.
size_t frames_bytes(std::span<const std::byte> code);

// Runs an entry function of valid code, and returns as an abi::Kernel does.
int32_t run(std::span<const std::byte> code, uint64_t entry, const abi::Env* env, void* scratch);

}  // namespace tenon::runtime::portable
