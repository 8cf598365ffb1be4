#include "tools/runner/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include "tools/data/files.h"

namespace tenon::tools {
namespace {

constexpr uint64_t kLeastShownBytes = 64 << 20;

}  // namespace

Progress::Progress(const char* activity, Audience audience)
    : is_terminal_(isatty(STDERR_FILENO) != 0),
      is_silent_(!is_terminal_ && audience == Terminal),
      activity_(activity) {}

Progress::~Progress() {
  if (has_open_line_) std::fputs("\n", stderr);
}

tenon_progress Progress::callback() {
  const auto report = [](void* self, uint64_t done, uint64_t total) {
    static_cast<Progress*>(self)->show(done, total);
    return true;
  };
  return {report, this};
}

void Progress::show(uint64_t done, uint64_t total) {
  if (is_silent_ || total < kLeastShownBytes) return;
  const uint64_t percent = done == total ? 100 : std::min<uint64_t>(99, done / (total / 100));
  const uint64_t step = is_terminal_ ? 1 : 10;
  if (percent / step == shown_percent_ / step) return;
  shown_percent_ = percent;
  has_open_line_ = is_terminal_ && done < total;
  // This is called from C, and a closed log must not throw.
  std::fputs(fmt::format("{}{} weights: {:3}% of {}{}", is_terminal_ ? "\r" : "", activity_,
                         percent, format_bytes(total), has_open_line_ ? "" : "\n")
                 .c_str(),
             stderr);
}

}  // namespace tenon::tools
