#include "signals.h"

#include <pthread.h>

#include <chrono>
#include <memory>
#include <utility>

namespace tenon::python {
namespace {

namespace nb = nanobind;
using Clock = std::chrono::steady_clock;

// A busy thread gives up the GIL only after 5 ms. The runtime's polls are a little further apart.
constexpr std::chrono::milliseconds kTimeBetweenChecks{80};

unsigned long main_thread = 0;
thread_local PyObject* own_poll = nullptr;

bool is_main_thread() { return PyThread_get_thread_ident() == main_thread; }

void run_handlers() {
  thread_local Clock::time_point last_check;
  if (Clock::now() - last_check < kTimeBetweenChecks) return;
  const nb::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  if (own_poll != nullptr) nb::handle{own_poll}();
  last_check = Clock::now();
}

int raise_now(void* error) {
  std::unique_ptr<nb::python_error>(static_cast<nb::python_error*>(error))->restore();
  return -1;
}

}  // namespace

void initialize_signals() {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
}

Poll signal_poll() { return is_main_thread() || own_poll != nullptr ? run_handlers : nullptr; }

void define_polling(nb::module_& module) {
  module.def("call_polling",
             [](const nb::callable& poll, const nb::callable& function, const nb::args& arguments) {
               struct Restorer {
                 PyObject* outer;
                 ~Restorer() { own_poll = outer; }
               } const restorer = {std::exchange(own_poll, poll.ptr())};
               return function(*arguments);
             });
}

bool raise_later(const std::exception_ptr& exception, bool is_from_handler) {
  if (!is_main_thread()) return false;
  try {
    std::rethrow_exception(exception);
  } catch (const nb::python_error& error) {
    const nb::gil_scoped_acquire acquire;
    if (!is_from_handler && error.matches(PyExc_Exception)) return false;
    auto copy = std::make_unique<nb::python_error>(error);
    if (Py_AddPendingCall(raise_now, copy.get()) != 0) return false;
    return copy.release() != nullptr;
  } catch (...) {
    return false;
  }
}

}  // namespace tenon::python
