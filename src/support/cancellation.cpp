#include "support/cancellation.h"

#include <cstdlib>
#include <future>
#include <thread>

#include "support/compiling.h"
#include "support/diagnostics.h"
#include "support/polling.h"

namespace tenon {

void run_interruptibly(std::function<void()> work) {
  constexpr std::chrono::milliseconds kTimeBetweenPolls(20);
  const Poll poll = current_poll();
  if (poll == nullptr) return work();
  std::packaged_task<void(std::stop_token)> task([work = std::move(work)](std::stop_token token) {
    const Compiling compiling;
    cancellation() = std::move(token);
    work();
  });
  std::future<void> outcome = task.get_future();
  std::jthread worker(std::move(task));
  try {
    while (outcome.wait_for(kTimeBetweenPolls) != std::future_status::ready) poll();
  } catch (...) {
    worker.request_stop();
    worker.detach();
    // LLVM's static objects must outlive it.
    [[maybe_unused]] static const int registered = std::atexit(wait_for_compilations);
    throw;
  }
  outcome.get();
}

std::stop_token& cancellation() {
  thread_local std::stop_token token;
  return token;
}

void stop_if_cancelled() {
  if (cancellation().stop_requested()) fail({}, "the compilation was cancelled");
}

}  // namespace tenon
