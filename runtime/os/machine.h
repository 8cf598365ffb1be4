// How much of the machine this process may use.
#pragma once

#include <cstdint>

#include "runtime/base/cpu_set.h"

namespace tenon::runtime {

// On Linux and Android these read /proc and /sys under `root`, and know both versions of cgroups.

// What the affinity mask and the CPU quotas allow; at least 1.
int usable_cpu_count(const char* root = "");

// The cores that are built to save power, if the machine has faster ones too.
CpuSet little_cpus(const char* root = "");

// The bytes that could be touched now, counting caches that the kernel would give up.
uint64_t available_memory(const char* root = "");

// What weights may take of that. Calls need some too.
inline uint64_t room_for_weights() { return available_memory() / 10 * 9; }

// Fails unless this many more bytes are available.
inline Status check_available(uint64_t bytes) {
  // Asking takes tens of microseconds, which is more than a smaller allocation is worth.
  constexpr uint64_t kSmallestChecked = 16 << 20;
  if (bytes < kSmallestChecked) return {};
  const uint64_t available = available_memory();
  if (bytes <= available) return {};
  return error(TENON_OUT_OF_MEMORY,
               "out of memory: {} is needed, and this machine has {} available", Bytes{bytes},
               Bytes{available});
}

}  // namespace tenon::runtime
