// Work has ended when its call returns, so only one thing is ever awaited: that Tenon lets go of
// memory which it has borrowed.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "support/fork_safe_mutex.h"

namespace tenon::pjrt {

class Signal {
 public:
  void raise();
  bool is_raised();
  void wait();
  // Runs it now, if the signal has been raised.
  void when_raised(std::function<void()> action);

 private:
  ForkSafeMutex<Signal> mutex_;
  std::atomic<int> is_raised_ = 0;  // an int is waited for without a lock
  std::vector<std::function<void()>> actions_;
};

// PJRT_Event. Without a signal, it is ready.
struct Event {
  std::shared_ptr<Signal> signal;
};

}  // namespace tenon::pjrt
