// Failure as a value: the runtime has no exceptions.
#pragma once

#include <utility>

#include "runtime/base/text.h"
#include "tenon/runtime.h"

namespace tenon::runtime {

// Owns a tenon_status. The default is success.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(tenon_code code, std::string_view message);
  Status(Status&& other) noexcept : status_(other.release()) {}
  Status& operator=(Status&& other) noexcept {
    std::swap(status_, other.status_);
    return *this;
  }
  ~Status() {
    if (failed()) tenon_status_free(status_);
  }

  static Status out_of_memory();
  // Of any length. It takes over `failure`, which may be null.
  static Status from_callee(std::string_view prefix, std::string_view message,
                            tenon_failure* failure);
  static Status adopt(tenon_status* status);

  bool failed() const { return status_ != nullptr; }
  const char* message() const { return tenon_status_message(status_); }
  tenon_status* release() { return std::exchange(status_, nullptr); }

  // Puts "subject: " before the message of a failure.
  Status about(std::string_view subject) &&;

 private:
  tenon_status* status_ = nullptr;
};

// Out of line, so that the message's buffer stays off the frames of calls that succeed.
template <typename... Arguments>
[[gnu::cold, gnu::noinline]] Status error(tenon_code code, std::string_view pattern,
                                          const Arguments&... arguments) {
  return {code, Text(pattern, arguments...).view()};
}

// "cannot ACTION: " and the meaning of errno.
Status system_error(std::string_view action);

}  // namespace tenon::runtime

#define TENON_TRY(expression)                                                        \
  do {                                                                               \
    if (::tenon::runtime::Status tried = (expression); tried.failed()) return tried; \
  } while (false)
