#ifdef __APPLE__

#include <TargetConditionals.h>
#if TARGET_OS_IPHONE
#include <os/proc.h>
#endif

#include "runtime/base/byte_count.h"
#include "runtime/os/machine.h"
#include "runtime/os/sysctl.h"
#include "runtime/os/threads.h"

namespace tenon::runtime {

int usable_cpu_count(const char*) { return allowed_cpus().count(); }

// Threads cannot be placed here, so only the size of the set matters.
CpuSet little_cpus(const char*) {
  const auto big = static_cast<int64_t>(sysctl_number("hw.perflevel0.logicalcpu"));
  return CpuSet::first(big > 0 ? allowed_cpus().count() - big : 0);
}

uint64_t available_memory(const char*) {
#if TARGET_OS_IPHONE
  // What the app may add before it is killed. A process that has no such limit is told 0.
  if (const size_t headroom = os_proc_available_memory(); headroom > 0) return headroom;
#endif
  // macOS compresses and swaps other programs to make room.
  const uint64_t installed = sysctl_number("hw.memsize");
  return installed > 0 ? installed : kTooLarge;
}

}  // namespace tenon::runtime

#endif
