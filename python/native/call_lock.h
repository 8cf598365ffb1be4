// Calls of a module with state run one at a time.
#pragma once

#include <cstdint>
#include <mutex>
#include <thread>

namespace tenon::python {

// The GIL guards it.
class CallLock {
 public:
  // It begins and ends with the GIL held, and waits without. A signal's handler may end the wait.
  class Guard {
   public:
    explicit Guard(CallLock& lock);
    Guard(const Guard&) = delete;
    ~Guard();

   private:
    CallLock& lock_;
    uint32_t generation_;
  };

 private:
  void forget_other_processes();

  std::timed_mutex mutex_;
  std::thread::id holder_;
  uint32_t generation_ = 0;  // of the process that the two are for
};

}  // namespace tenon::python
