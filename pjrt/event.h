// Work has ended when its call returns, so only one thing is ever awaited: that Tenon lets go of
// memory which it has borrowed.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::pjrt {

class Signal {
 public:
  void raise();
  bool is_raised();
  void wait();
  // Runs it now, if the signal has been raised.
  void when_raised(std::function<void()> action);

 private:
  std::mutex mutex_;
  std::condition_variable raised_;
  bool is_raised_ = false;
  std::vector<std::function<void()>> actions_;
};

// PJRT_Event. Without a signal, it is ready.
struct Event {
  std::shared_ptr<Signal> signal;
};

}  // namespace tenon::pjrt
