#include "runtime/base/status.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

// One allocation holds this and the message.
struct tenon_status {
  tenon_code code;
  const char* message;
  tenon_failure* failure;
};

namespace {

// Reporting that the heap is exhausted must not need it.
tenon_status exhausted = {TENON_OUT_OF_MEMORY, "out of memory"};

void release_failure(tenon_failure* failure) {
  if (failure != nullptr && failure->release != nullptr) failure->release(failure);
}

tenon_status* allocate_status(tenon_code code, std::string_view prefix, std::string_view message) {
  auto* status = static_cast<tenon_status*>(
      std::malloc(sizeof(tenon_status) + prefix.size() + message.size() + 1));
  if (status == nullptr) return &exhausted;
  char* text = reinterpret_cast<char*>(status + 1);
  *std::ranges::copy(message, std::ranges::copy(prefix, text).out).out = '\0';
  *status = {code, text};
  return status;
}

}  // namespace

tenon_code tenon_status_code(const tenon_status* status) {
  return status ? status->code : TENON_OK;
}

const char* tenon_status_message(const tenon_status* status) {
  return status ? status->message : "";
}

const tenon_failure* tenon_status_failure(const tenon_status* status) {
  return status ? status->failure : nullptr;
}

void tenon_status_free(tenon_status* status) {
  if (status == nullptr || status == &exhausted) return;
  release_failure(status->failure);
  std::free(status);
}

namespace tenon::runtime {

Status::Status(tenon_code code, std::string_view message)
    : status_(allocate_status(code, "", message)) {}

Status Status::adopt(tenon_status* status) {
  Status owner;
  owner.status_ = status;
  return owner;
}

Status Status::out_of_memory() { return adopt(&exhausted); }

Status Status::from_callee(std::string_view prefix, std::string_view message,
                           tenon_failure* failure) {
  tenon_status* status = allocate_status(TENON_CALLEE_FAILED, prefix, message);
  if (status == &exhausted) {
    release_failure(failure);
  } else {
    status->failure = failure;
  }
  return adopt(status);
}

Status Status::about(std::string_view subject) && {
  return failed() ? error(status_->code, "{}: {}", subject, status_->message) : Status();
}

Status system_error(std::string_view action) {
  const int number = errno;
  return error(number == ENOMEM ? TENON_OUT_OF_MEMORY : TENON_SYSTEM_ERROR, "cannot {}: {}", action,
               std::strerror(number));
}

}  // namespace tenon::runtime
