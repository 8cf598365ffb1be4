#include "support/polling.h"

#include <utility>

namespace tenon {
namespace {

constexpr int64_t kStepsBetweenPolls = 1 << 16;

thread_local Poll poll = nullptr;
thread_local int64_t steps_left = 0;

}  // namespace

PollScope::PollScope(Poll inner) : outer_(std::exchange(poll, inner)) {}

PollScope::~PollScope() { poll = outer_; }

Poll current_poll() { return poll; }

void count_steps(int64_t steps) {
  steps_left -= steps;
  if (steps_left > 0) return;
  steps_left = kStepsBetweenPolls;
  if (poll != nullptr) poll();
}

}  // namespace tenon
