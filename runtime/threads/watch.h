// How a running call learns that its caller wants it to stop.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "tenon/runtime.h"

namespace tenon::runtime {

// One call's. Its threads poll it often, and it asks the caller's function seldom.
class Watch {
 public:
  static constexpr int32_t kStopped = -2;
  // Python takes its GIL to answer, which a busy thread gives up only after 5 ms.
  static constexpr int64_t kNanosecondsBetweenAsking = 100'000'000;

  // Made on the calling thread.
  explicit Watch(tenon_interrupt interrupt) : interrupt_(interrupt) {}

  // Once told to stop, the call has this long to finish.
  void set_grace(int64_t nanoseconds) { grace_nanoseconds_ = nanoseconds; }

  // For any thread. Returns 0, or kStopped.
  int32_t poll() { return interrupt_.should_stop != nullptr ? poll_caller() : 0; }

 private:
  int32_t poll_caller();

  const tenon_interrupt interrupt_;
  int64_t grace_nanoseconds_ = 0;
  const pthread_t caller_ = pthread_self();
  int64_t next_time_ = 0;
  bool was_told_to_stop_ = false;
  std::atomic<int32_t> status_ = 0;
};

}  // namespace tenon::runtime
