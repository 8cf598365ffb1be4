#include "runtime/os/process.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <ctime>

#include "runtime/loader/module_file.h"
#include "runtime/os/threads.h"

namespace tenon::runtime {
namespace {

uint32_t generation = 1;  // written only while the process has one thread

[[gnu::constructor]] void count_forks() {
  (void)call_in_child_of_fork([] { ++generation; });
}

}  // namespace

uint32_t process_generation() { return generation; }

// The other parts suffice where a sandbox denies the system's randomness.
uint64_t random_seed() {
  static constinit std::atomic<int64_t> count = 0;
  std::array<int64_t, 5> parts = {0, getpid(), std::time(nullptr), monotonic_nanoseconds(),
                                  ++count};
#if defined(__APPLE__) || defined(__ANDROID__)
  arc4random_buf(parts.data(), sizeof parts[0]);
#else
  [[maybe_unused]] const int failed = getentropy(parts.data(), sizeof parts[0]);
#endif
  return checksum(std::as_bytes(std::span(parts)));
}

}  // namespace tenon::runtime
