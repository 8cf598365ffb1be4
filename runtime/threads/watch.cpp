#include "runtime/threads/watch.h"

#include "runtime/os/threads.h"

namespace tenon::runtime {

int32_t Watch::poll_caller() {
  if (pthread_equal(pthread_self(), caller_) == 0) return status_.load(std::memory_order_relaxed);
  const int64_t now = coarse_nanoseconds();
  if (next_time_ == 0) next_time_ = now + kNanosecondsBetweenAsking;
  if (now < next_time_) return 0;
  if (!was_told_to_stop_) {
    was_told_to_stop_ = interrupt_.should_stop(interrupt_.user);
    const int64_t wait = was_told_to_stop_ ? grace_nanoseconds_ : kNanosecondsBetweenAsking;
    next_time_ = coarse_nanoseconds() + wait;
    if (wait > 0) return 0;
  }
  return status_ = kStopped;
}

}  // namespace tenon::runtime
