#include "pjrt/outcome.h"

#include "embed/c_api.h"
#include "pjrt/abi.h"

namespace tenon::pjrt {
namespace {

Failure failure_of(const tenon_status* status) {
  const bool is_of_memory = tenon_status_code(status) == TENON_OUT_OF_MEMORY;
  return {is_of_memory ? Code::ResourceExhausted : Code::InvalidArgument,
          tenon_status_message(status)};
}

}  // namespace

void require_success(tenon_status* status) {
  const Owned<tenon_status> owner(status);
  if (status != nullptr) throw failure_of(status);
}

void Outcome::fail(std::exception_ptr failure, std::exception_ptr of_callee) {
  if (has_stopped_.exchange(true)) return;
  failure_ = std::move(failure);
  of_callee_ = std::move(of_callee);
}

void Outcome::check(tenon_status* status) {
  if (status == nullptr) return;
  const Owned<tenon_status> owner(status);
  std::exception_ptr of_callee;
  try {
    rethrow_callee_exception(status);
  } catch (...) {
    of_callee = std::current_exception();
  }
  fail(std::make_exception_ptr(failure_of(status)), of_callee);
}

bool Outcome::should_stop() {
  if (poll_ == nullptr || std::this_thread::get_id() != caller_ || of_handler_) return has_stopped_;
  try {
    poll_();
  } catch (...) {
    fail(of_handler_ = std::current_exception());
  }
  return has_stopped_;
}

bool Outcome::conclude() const {
  if (!has_stopped_) return true;
  if (of_handler_ && interpreter().raise_later(of_handler_, true)) return false;
  // A handler may also run within a callback.
  if (of_callee_ && interpreter().raise_later(of_callee_, false)) return false;
  std::rethrow_exception(failure_);
}

}  // namespace tenon::pjrt
