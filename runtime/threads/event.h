// Waiting for another thread: by spinning at first, since a wake-up takes tens of microseconds.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/os/cpu.h"
#include "runtime/os/threads.h"
#include "runtime/threads/watch.h"

namespace tenon::runtime {

// Two lines, because prefetchers fetch them in pairs.
inline constexpr size_t kUnsharedAlignment = 128;

// The condition reads, and the notifier writes, atomics with sequential consistency.
class Event {
 public:
  // Polls the watch meanwhile, since the other thread may go on until that says to stop.
  template <typename Condition>
  void wait_until(const Condition& holds, Watch* watch = nullptr) {
    // A thread that wakes too late spins again, and so is in time for the next notification.
    while (!spin_until(holds)) {
      mutex_.lock();
      has_sleepers_ = true;
      if (!holds()) watch ? mutex_.sleep_at_most(Watch::kNanosecondsBetweenAsking) : mutex_.sleep();
      mutex_.unlock();
      if (watch) watch->poll();
    }
  }

  // Call after making a condition hold.
  void notify() {
    if (!has_sleepers_) return;
    mutex_.lock();  // a sleeper is now either before its test or asleep
    has_sleepers_ = false;
    mutex_.unlock();
    mutex_.wake_all();
  }

 private:
  // Bridges the serial kernels of a call, and the caller's own work between two decoding steps.
  static constexpr int64_t kSpinNanoseconds = 500'000;
  // Several microseconds. Yielding after each round lets a thread that shares the core proceed.
  static constexpr int kSpinsPerRound = 256;

  template <typename Condition>
  static bool spin_until(const Condition& holds) {
    for (int64_t deadline = 0;; yield_thread()) {
      for (int i = 0; i < kSpinsPerRound; ++i) {
        if (holds()) return true;
        cpu_relax();
      }
      const int64_t time = monotonic_nanoseconds();
      if (deadline == 0) deadline = time + kSpinNanoseconds;
      if (time > deadline) return false;
    }
  }

  std::atomic<bool> has_sleepers_ = false;
  Mutex mutex_;
};

}  // namespace tenon::runtime
