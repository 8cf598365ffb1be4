#include "support/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "support/cancellation.h"

namespace tenon {
namespace {

size_t processor_count() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

void parallel_for(size_t count, const std::function<void(size_t)>& job) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  const auto work = [&, token = cancellation()] {
    cancellation() = token;
    for (size_t i = next++; i < count; i = next++) {
      try {
        stop_if_cancelled();
        job(i);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t i = std::min(count, processor_count()); i > 1; --i) {
      try {
        helpers.emplace_back(work);
      } catch (const std::system_error&) {
        break;  // The threads that did start share out the work.
      }
    }
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace tenon
