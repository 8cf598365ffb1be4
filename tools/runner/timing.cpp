#include "tools/runner/timing.h"

#include <fmt/core.h>

namespace tenon::tools {

double time_once(Call& call) {
  call.rewind();
  const Stopwatch watch;
  call.run();
  return watch.milliseconds();
}

std::string format_time(double milliseconds) {
  if (milliseconds < 0.9995) return fmt::format("{:.3g} us", milliseconds * 1000);
  if (milliseconds < 999.5) return fmt::format("{:.3g} ms", milliseconds);
  return fmt::format("{:.2f} s", milliseconds / 1000);
}

}  // namespace tenon::tools
