// For recursion whose depth the user decides, whatever the stack of the calling thread.
#pragma once

#include <functional>
#include <optional>

#include "support/cancellation.h"

namespace tenon {

// Runs `work` to its end, on another thread unless this is one of those, and throws what it throws.
// Such a thread has the default floating-point mode.
void run_on_large_stack(const std::function<void()>& work);

template <typename Work>
auto on_large_stack(const Work& work) {
  std::optional<decltype(work())> result;
  run_on_large_stack([&] { result.emplace(work()); });
  return std::move(*result);
}

// The same, for long work that the user may give up on. It must own all that it uses.
template <typename Work>
auto on_own_thread(Work work) {
  return interruptibly([work = std::move(work)] { return on_large_stack(work); });
}

}  // namespace tenon
