// How one thread waits for what other threads do.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/os/cpu.h"

namespace tenon::pjrt {

// The condition reads, and the ringer writes, atomics with sequential consistency.
class Bell {
 public:
  // With more threads than cores, the one that is awaited needs the waiter's core.
  explicit Bell(bool is_crowded) : spins_per_yield_(is_crowded ? 1 : 256) {}

  // Returns false if it does not hold after a nap, which is as long as Ctrl-C may go unseen.
  bool wait_briefly(const auto& holds) { return spin(holds) || sleep(holds, kNap); }

  void wait(const auto& holds) {
    while (!spin(holds)) sleep(holds, std::chrono::hours(24));
  }

  // Call after making the condition hold.
  void ring() {
    if (!is_asleep_) return;
    mutex_.lock();  // the sleeper is now either before its test or asleep
    mutex_.unlock();
    rung_.notify_one();
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Bridges Python's work between two calls. A wake-up would take tens of microseconds.
  static constexpr std::chrono::microseconds kSpinTime{200};
  static constexpr std::chrono::milliseconds kNap{100};

  bool spin(const auto& holds) const {
    for (Clock::time_point deadline;; std::this_thread::yield()) {
      for (int i = 0; i < spins_per_yield_; ++i) {
        if (holds()) return true;
        runtime::cpu_relax();
      }
      const Clock::time_point now = Clock::now();
      if (deadline == Clock::time_point()) deadline = now + kSpinTime;
      if (now > deadline) return false;
    }
  }

  bool sleep(const auto& holds, Clock::duration at_most) {
    std::unique_lock lock(mutex_);
    is_asleep_ = true;
    const bool has_come = rung_.wait_for(lock, at_most, holds);
    is_asleep_ = false;
    return has_come;
  }

  const int spins_per_yield_;
  std::atomic<bool> is_asleep_ = false;
  std::mutex mutex_;
  std::condition_variable rung_;
};

}  // namespace tenon::pjrt
