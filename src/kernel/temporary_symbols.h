// Choosing a kernel's schedule declares many counters, which nothing needs once its plan has gone.
#pragma once

#include <functional>
#include <vector>

#include "support/dim.h"

namespace tenon::kernel {

class TemporarySymbols {
 public:
  TemporarySymbols() = default;
  TemporarySymbols(const TemporarySymbols&) = delete;
  // Forgets them, unless an exception is passing: work that it cancelled may still be using them.
  ~TemporarySymbols();

  // Takes those that this thread declares during `work`.
  void collect(const std::function<void()>& work);
  // Makes them last.
  void keep() { symbols_.clear(); }

 private:
  std::vector<Symbol> symbols_;
};

}  // namespace tenon::kernel
