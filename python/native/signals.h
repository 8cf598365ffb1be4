// Python's signal handlers, run from within work that has released the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>

#include "support/polling.h"

namespace tenon::python {

// Needs the GIL.
void initialize_signals();

// Runs the handlers of the signals that have come, and throws what they raise. It takes the GIL
// some ten times a second. Only the main thread runs handlers, so on the others it is null.
Poll signal_poll();

// Defines `call_polling`, which has the calls in its course poll a Python function too, on any
// thread.
void define_polling(nanobind::module_& module);

// For work whose caller is not ours, and would turn the exception into one of its own. If it asks
// the program to stop, as a handler's or any KeyboardInterrupt does, this has Python raise it as
// soon as it has control again. Returns whether it did.
bool raise_later(const std::exception_ptr& exception, bool is_from_handler);

}  // namespace tenon::python
