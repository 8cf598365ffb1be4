// The forward transform of a prime length that is too large for straight-line code.
#pragma once

#include "lower/butterfly.h"
#include "lower/kernel.h"

namespace tenon::lower {

class LoopedButterfly {
 public:
  LoopedButterfly(Kernel& k, int64_t prime, loops::Type part);

  // Comes before any run. `root` is given a number of steps, of which the prime makes a turn.
  void fill_tables(const std::function<Complex(const Dim& steps)>& root) const;
  // Reads all numbers before it writes any. It may write one twice, with the same value.
  void run(const std::function<Complex(const Dim& position)>& read,
           const std::function<void(const Dim& frequency, Complex)>& write) const;

 private:
  Dim power(const Dim& exponent) const;

  Kernel& k_;
  int64_t prime_, half_;
  loops::BufferId powers_, roots_, pairs_;
};

}  // namespace tenon::lower
