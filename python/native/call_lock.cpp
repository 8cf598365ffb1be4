#include "call_lock.h"

#include <nanobind/nanobind.h>

#include "runtime/os/process.h"
#include "signals.h"
#include "support/diagnostics.h"

namespace tenon::python {

// The child of a fork does not have the thread that held the lock.
void CallLock::forget_other_processes() {
  if (std::exchange(generation_, runtime::process_generation()) == runtime::process_generation())
    return;
  std::construct_at(&mutex_);
  holder_ = {};
}

CallLock::Guard::Guard(CallLock& lock) : lock_(lock) {
  constexpr std::chrono::milliseconds kTimeBetweenPolls{100};
  lock.forget_other_processes();
  if (lock.holder_ == std::this_thread::get_id()) {
    fail({},
         "a module with state or side effects cannot be called by its own host function, or by "
         "a signal handler that interrupts it");
  }
  if (!lock.mutex_.try_lock()) {
    const nanobind::gil_scoped_release release;
    while (!lock.mutex_.try_lock_for(kTimeBetweenPolls)) {
      if (const Poll poll = signal_poll()) poll();
    }
  }
  lock.holder_ = std::this_thread::get_id();
  generation_ = lock.generation_;
}

CallLock::Guard::~Guard() {
  if (generation_ != lock_.generation_) return;
  lock_.holder_ = {};
  lock_.mutex_.unlock();
}

}  // namespace tenon::python
