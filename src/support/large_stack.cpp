#include "support/large_stack.h"

#include <pthread.h>

#include <cstring>
#include <exception>

#include "runtime/abi/float_mode.h"
#include "support/diagnostics.h"

namespace tenon {
namespace {

// Only the pages that are touched take memory.
constexpr size_t kStackBytes = size_t{256} << 20;

thread_local bool has_large_stack = false;

struct Job {
  const std::function<void()>& work;
  std::stop_token token = cancellation();
  std::exception_ptr failure;
};

void* serve(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  has_large_stack = true;
  cancellation() = job.token;
  const runtime::DefaultFloatMode float_mode;
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
  return nullptr;
}

}  // namespace

void run_on_large_stack(const std::function<void()>& work) {
  if (has_large_stack) return work();
  Job job = {work};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, serve, &job);
  pthread_attr_destroy(&attributes);
  if (error != 0) fail({}, "cannot start a thread: {}", std::strerror(error));
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace tenon
