// Tenon as a PJRT plugin: a client with any number of devices, whose calls have ended when they
// return.
#pragma once

#include <exception>
#include <string>

#include "support/polling.h"

namespace tenon::pjrt {

// How Python stops a call. JAX makes its own exception of each PJRT error, so an interrupted call
// succeeds with deleted results, and Python raises the interruption as JAX returns.
struct Interpreter {
  Poll (*signal_poll)();
  // Returns false if the exception is an ordinary failure.
  bool (*raise_later)(const std::exception_ptr& exception, bool is_from_poll);
};

// A PJRT_Api, which lives for ever.
const void* api(Interpreter interpreter);

// What `api` was given.
const Interpreter& interpreter();

// The program that has called a host function on this thread, and the device that it did so for.
struct Caller {
  std::string callbacks_key;
  int device;
};
// Throws if the plugin is running none.
Caller current_caller();

// The graph of kernels that an executable runs. PJRT itself can pass only XLA's forms of a program.
std::string optimized_text(std::string_view fingerprint);

}  // namespace tenon::pjrt
