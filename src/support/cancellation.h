// Lets the user give up on a compilation.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

namespace tenon {

// LLVM cannot be stopped in the middle of a function. So if this thread has a poll, the work runs
// on another while this one polls. If the poll throws, so does this, at once: the work is cancelled
// and winds down alone, and must therefore own all that it uses.
void run_interruptibly(std::function<void()> work);

template <typename Work>
auto interruptibly(Work work) {
  const auto result = std::make_shared<std::optional<decltype(work())>>();
  run_interruptibly([result, work = std::move(work)]() mutable { result->emplace(work()); });
  return std::move(**result);
}

// What cancels this thread's work. A thread that shares in the work is given the same.
std::stop_token& cancellation();

// Throws an Error if the work has been cancelled.
void stop_if_cancelled();

}  // namespace tenon
