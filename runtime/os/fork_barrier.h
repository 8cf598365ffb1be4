// Keeps other threads from forking at a moment that would leave their child broken.
#pragma once

#include "runtime/base/status.h"

namespace tenon::runtime {

// While one of these lives, a fork waits. Any number of threads may each have one.
class ForkBarrier {
 public:
  // Must have succeeded once before. It fails only for lack of memory.
  static Status prepare();

  ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ~ForkBarrier();
};

}  // namespace tenon::runtime
