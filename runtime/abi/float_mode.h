// Generated code assumes IEEE 754's defaults, but a host program may have asked its thread to flush
// subnormals or to round another way.
#pragma once

#include <cfenv>
#include <cstdint>

namespace tenon::runtime {

// Sets the defaults while it lives. Writing the control register is slow, so it looks first.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : was_default_(is_default()) {
    if (was_default_) return;
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (!was_default_) std::fesetenv(&saved_);
  }

 private:
  static bool is_default() {
#if defined(__x86_64__)
    constexpr uint32_t kRaisedExceptions = 0x3f;
    constexpr uint32_t kAllExceptionsMasked = 0x1f80;
    return (__builtin_ia32_stmxcsr() & ~kRaisedExceptions) == kAllExceptionsMasked;
#elif defined(__aarch64__)
    uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
  }

  bool was_default_;
  std::fenv_t saved_;
};

}  // namespace tenon::runtime
