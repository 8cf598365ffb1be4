// How one call of a program ends, whichever of its devices' threads ends it.
#pragma once

#include <atomic>
#include <exception>
#include <thread>

#include "pjrt/plugin.h"
#include "tenon/runtime.h"

namespace tenon::pjrt {

// Takes over a status, and throws it as a Failure. A callback's exception stays the text that it
// has there.
void require_success(tenon_status* status);

class Outcome {
 public:
  // Each stops the call. Only the first failure is reported, since it causes the others.
  void fail(std::exception_ptr failure, std::exception_ptr of_callee = nullptr);
  void check(tenon_status* status);

  bool has_stopped() const { return has_stopped_; }
  // The same, after the caller's thread has run Python's signal handlers.
  bool should_stop();

  // For the caller's thread, once the others are done. Throws what stopped the call, or returns
  // false if Python is about to raise it.
  bool conclude() const;

 private:
  const std::thread::id caller_ = std::this_thread::get_id();
  const Poll poll_ = interpreter().signal_poll();
  std::atomic<bool> has_stopped_ = false;
  std::exception_ptr failure_, of_callee_;  // written by whoever stops it first
  std::exception_ptr of_handler_;
};

}  // namespace tenon::pjrt
