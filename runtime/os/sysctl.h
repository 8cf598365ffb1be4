// Apple's systems describe the machine as numbers with names.
#pragma once
#ifdef __APPLE__

#include <TargetConditionals.h>
#include <sys/sysctl.h>

#include <cstdint>

namespace tenon::runtime {

// 0 if this version of the system has no such name.
inline uint64_t sysctl_number(const char* name) {
  uint64_t value = 0;  // a narrower one fills the low bytes
  size_t bytes = sizeof value;
  return sysctlbyname(name, &value, &bytes, nullptr, 0) == 0 ? value : 0;
}

}  // namespace tenon::runtime

#endif
