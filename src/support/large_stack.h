// For recursion whose depth the user decides, whatever the stack of the calling thread.
#pragma once

#include <functional>
#include <optional>

namespace tenon {

// Runs `work` to its end, on another thread unless this is one of those, and throws what it throws.
void run_on_large_stack(const std::function<void()>& work);

template <typename Work>
auto on_large_stack(const Work& work) {
  std::optional<decltype(work())> result;
  run_on_large_stack([&] { result.emplace(work()); });
  return std::move(*result);
}

}  // namespace tenon
