// Timing calls, and saying how long they took.
#pragma once

#include <chrono>

#include "tools/runner/engine.h"

namespace tenon::tools {

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// In milliseconds. The call must be repeatable.
double time_once(Call& call);

// "1.25 ms"
std::string format_time(double milliseconds);

}  // namespace tenon::tools
