// What the processor and the operating system both support.
#pragma once

#include <cstddef>

namespace tenon::runtime {

const char* cpu_architecture();

// Features are spelled as in LLVM. The list ends with null.
const char* cpu_feature(size_t index);
bool cpu_has_feature(const char* name);

// Tells the processor that this thread is spinning.
inline void cpu_relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` does nothing on most cores
#endif
}

}  // namespace tenon::runtime
