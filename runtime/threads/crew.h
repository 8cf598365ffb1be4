// Threads that are not the pool's, lent to one caller. A process that has a pool already, such as
// OpenMP's, runs a call on that, so that two sets of threads do not spin on the same cores.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/base/function_ref.h"
#include "runtime/threads/event.h"

namespace tenon::runtime {

class Crew {
 public:
  using Work = FunctionRef<void(int seat)>;

  // For each lent thread, with a seat of its own from 1 up. Returns once the crew is dismissed.
  void serve(int seat);

  // For the caller, whose seat is 0. Whoever comes before it has finished does the work too, so it
  // never waits for a thread that is asleep or absent.
  void share(Work work, Watch* watch);
  void dismiss();

  bool was_needed() const { return round_ > 0; }

 private:
  alignas(kUnsharedAlignment) std::atomic<uint64_t> round_ = 0;
  std::atomic<const Work*> work_ = nullptr;
  std::atomic<bool> is_dismissed_ = false;
  Event announced_;
  alignas(kUnsharedAlignment) std::atomic<int> working_ = 0;
  Event finished_;
};

}  // namespace tenon::runtime
