#include "support/compiling.h"

#include <pthread.h>

#include <atomic>
#include <optional>

namespace tenon {
namespace {

constexpr int kForking = -1;
constinit std::atomic<int> compilations = 0;

// Waits until `next` gives the count a new value.
void change_count(std::optional<int> (*next)(int)) {
  for (int seen = compilations;;) {
    const std::optional<int> wanted = next(seen);
    if (!wanted) {
      compilations.wait(seen);
      seen = compilations;
    } else if (compilations.compare_exchange_weak(seen, *wanted)) {
      return compilations.notify_all();
    }
  }
}

void before_fork() {
  change_count([](int count) { return count == 0 ? std::optional(kForking) : std::nullopt; });
}

void after_fork() {
  compilations = 0;
  compilations.notify_all();
}

}  // namespace

Compiling::Compiling() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(before_fork, after_fork, after_fork);
  change_count([](int count) { return count >= 0 ? std::optional(count + 1) : std::nullopt; });
}

Compiling::~Compiling() {
  --compilations;
  compilations.notify_all();
}

void wait_for_compilations() {
  for (int count = compilations; count > 0; count = compilations) compilations.wait(count);
}

}  // namespace tenon
