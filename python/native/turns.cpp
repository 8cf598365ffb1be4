#include "turns.h"

#include <nanobind/nanobind.h>

#include "runtime/os/process.h"
#include "signals.h"
#include "support/diagnostics.h"

namespace tenon::python {

// The child of a fork does not have the thread whose turn it was.
void Turns::forget_other_processes() {
  if (std::exchange(generation_, runtime::process_generation()) == runtime::process_generation())
    return;
  std::construct_at(&mutex_);
  holder_ = {};
}

Turns::Turn::Turn(Turns& turns) : turns_(turns) {
  constexpr std::chrono::milliseconds kTimeBetweenPolls{100};
  turns.forget_other_processes();
  if (turns.holder_ == std::this_thread::get_id()) {
    fail({},
         "a module with state or side effects cannot be called by its own host function, or by "
         "a signal handler that interrupts it");
  }
  if (!turns.mutex_.try_lock()) {
    const nanobind::gil_scoped_release release;
    while (!turns.mutex_.try_lock_for(kTimeBetweenPolls)) {
      if (const Poll poll = signal_poll()) poll();
    }
  }
  turns.holder_ = std::this_thread::get_id();
  generation_ = turns.generation_;
}

Turns::Turn::~Turn() {
  if (generation_ != turns_.generation_) return;
  turns_.holder_ = {};
  turns_.mutex_.unlock();
}

}  // namespace tenon::python
