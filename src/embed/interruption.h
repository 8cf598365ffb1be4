// Stops a call of the runtime's with an exception.
#pragma once

#include <exception>

#include "embed/c_api.h"
#include "support/polling.h"

namespace tenon {

// While this lives, the context's calls run the poll, if there is one.
class Interruption {
 public:
  Interruption(tenon_context* context, Poll poll) : context_(context), poll_(poll) {
    if (poll != nullptr) tenon_context_set_interrupt(context, {should_stop, this});
  }
  Interruption(const Interruption&) = delete;
  ~Interruption() { tenon_context_set_interrupt(context_, {}); }

  const std::exception_ptr& thrown() const { return thrown_; }

  // Throws what the poll threw, even if the call went on to finish, or else the status.
  void check(tenon_status* status) const {
    if (!thrown_) return tenon::check(status);
    tenon_status_free(status);
    std::rethrow_exception(thrown_);
  }

 private:
  static bool should_stop(void* user) {
    auto& self = *static_cast<Interruption*>(user);
    try {
      self.poll_();
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
    return self.thrown_ != nullptr;
  }

  tenon_context* context_;
  Poll poll_;
  std::exception_ptr thrown_;
};

}  // namespace tenon
